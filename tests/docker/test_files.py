from tests.docker.compose import ROOT, services

DOCKERFILE = [line.split() for line in (ROOT / "docker" / "Dockerfile").read_text().splitlines()]


def test_no_port_is_open_beyond_loopback():
    ports = [port for service in services().values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_every_client_names_the_listener_that_the_broker_advertises():
    clients = services()
    advertised = clients.pop("kafka")["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    for client in clients.values():
        assert f"INTERNAL://{client['environment']['STREAM_HMM_KAFKA__BOOTSTRAP']}" in advertised


def test_what_the_image_copies_exists_and_is_let_into_the_build():
    let_in = (ROOT / "docker" / "Dockerfile.dockerignore").read_text().split()
    copies = [words[1:-1] for words in DOCKERFILE if words[:1] == ["COPY"]]
    sources = [source for copy in copies if not copy[0].startswith("--from") for source in copy]
    assert sources
    for source in sources:
        assert (ROOT / source).exists()
        assert f"!{source.split('/')[0]}" in let_in


def test_the_image_does_not_run_as_root():
    assert [words[1] for words in DOCKERFILE if words[:1] == ["USER"]] == ["10001"]
