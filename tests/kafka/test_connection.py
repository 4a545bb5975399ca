import asyncio
import socket

import pytest
from pydantic import ValidationError

from stream_hmm.config.kafka import KafkaSettings
from stream_hmm.errors import InputError
from stream_hmm.runtime.kafka import connection
from tests.kafka.broker import PASSWORD, USERNAME, make_certificate


def check(**settings):
    asyncio.run(connection.check_connection(KafkaSettings(**settings)))


@pytest.fixture
def sasl(broker):
    return {
        "bootstrap": broker.sasl_address,
        "security_protocol": "SASL_SSL",
        "ca_file": broker.certificate,
        "username": USERNAME,
        "password": PASSWORD,
    }


@pytest.fixture
def reserved():
    """A port of our own, on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def address(held):
    return f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_only_the_right_password_passes(sasl, mechanism):
    check(**sasl, sasl_mechanism=mechanism)
    with pytest.raises(InputError, match="wrong username or password") as raised:
        check(**sasl | {"password": "hunter2"}, sasl_mechanism=mechanism)
    assert "hunter2" not in str(raised.value)


def test_a_password_file_may_be_saved_by_any_editor(sasl, tmp_path):
    file = tmp_path / "password"
    with pytest.raises(InputError, match="cannot read the password file"):
        check(**sasl | {"password": None}, password_file=file)
    file.write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    check(**sasl | {"password": None}, password_file=file)


def test_another_authority_is_not_trusted(sasl, tmp_path):
    make_certificate(tmp_path / "other.pem")
    with pytest.raises(InputError, match="certificate is not trusted"):
        check(**sasl | {"ca_file": tmp_path / "other.pem"})


def test_a_client_certificate_is_presented(broker):
    tls = {"bootstrap": broker.tls_address, "security_protocol": "SSL"}
    check(**tls, ca_file=broker.certificate, cert_file=broker.certificate)
    with pytest.raises(InputError, match=r"kafka\.cert_file"):
        check(**tls, ca_file=broker.certificate)


def test_the_wrong_protocol_is_named(broker, sasl):
    for settings in ({"bootstrap": broker.sasl_address}, sasl | {"bootstrap": broker.address}):
        with pytest.raises(InputError, match=r"kafka\.security_protocol"):
            check(**settings)


def test_one_good_address_is_enough(broker, reserved):
    check(bootstrap=f"{address(reserved)}, {broker.address}")


def test_a_closed_port_and_a_silent_one_blame_the_address(reserved, monkeypatch):
    with pytest.raises(InputError, match=f"{address(reserved)}: nothing listens"):
        check(bootstrap=address(reserved))
    reserved.listen()
    monkeypatch.setattr(connection, "_PROBE_S", 0.2)
    with pytest.raises(InputError, match=r"no answer .* check the address"):
        check(bootstrap=address(reserved))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"username": "a", "password": "b"}, "needs security_protocol"),
        ({"ca_file": "ca.pem"}, "needs security_protocol"),
        ({"security_protocol": "SASL_SSL", "username": "a"}, "one of password"),
        ({"bootstrap": "kafka://host:9092"}, "HOST:PORT"),
        ({"bootstrap": "host:99999"}, "HOST:PORT"),
        ({"start_from": "yesterday"}, "earliest, latest or a time"),
        ({"input_topic": "my posts"}, "only letters"),
    ],
)
def test_settings_that_cannot_mean_what_was_intended_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        KafkaSettings(**settings)


def test_a_deployment_cannot_read_its_own_outputs():
    with pytest.raises(InputError, match="four different topics"):
        KafkaSettings(input_topic="stream-hmm.rumour-alerts").names("rumours", "rumours")
