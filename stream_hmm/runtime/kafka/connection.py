"""Reaching the brokers, saying why that failed, and closing clients without hanging."""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from typing import Any

from aiokafka import errors
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import AIOKafkaConnection, collect_hosts
from aiokafka.protocol.metadata import MetadataRequest

from stream_hmm.config.kafka import PREFIX, KafkaSettings
from stream_hmm.errors import InputError

PATIENCE_S = 30
"""aiokafka retries without a deadline, so every step that should be quick gets this one."""
_PROBE_S = 8
_CLOSE_S = 5

TRANSIENT = (errors.KafkaError, OSError)
"""What an outage or a lost partition raises. `TimeoutError` is an `OSError`."""
_FORBIDDEN = (
    errors.ClusterAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TopicAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
)


def client_options(settings: KafkaSettings) -> dict[str, Any]:
    """The keyword arguments that every aiokafka client takes."""
    return {"bootstrap_servers": settings.bootstrap, "client_id": PREFIX, **_security(settings)}


def _security(settings: KafkaSettings) -> dict[str, Any]:
    options: dict[str, Any] = {"security_protocol": settings.security_protocol}
    if settings.uses_tls:
        options["ssl_context"] = _tls_context(settings)
    if settings.uses_sasl:
        options["sasl_mechanism"] = settings.sasl_mechanism
        options["sasl_plain_username"] = settings.username
        options["sasl_plain_password"] = _password(settings)
    return options


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext:
    with _reading(f"the certificate {settings.ca_file}"):
        context = ssl.create_default_context(cafile=settings.ca_file)
    if settings.cert_file:
        with _reading(f"the certificate {settings.cert_file} and its key"):
            # Without a password, OpenSSL would prompt for that of an encrypted key.
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    return context


def _password(settings: KafkaSettings) -> str:
    if settings.password_file is None:
        return settings.password.get_secret_value() if settings.password else ""
    with _reading(f"the password file {settings.password_file}"):
        return settings.password_file.read_text("utf-8-sig").rstrip("\n")


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {what}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"cannot read {what}: it is not UTF-8") from None


async def check_connection(settings: KafkaSettings) -> None:
    """Raise an `InputError` that blames the address, the certificate or the password.

    aiokafka reports all three as "Unable to bootstrap".
    """
    hosts = [(host, port) for host, port, _ in collect_hosts(settings.bootstrap, randomize=False)]
    advertised = await _first_to_answer(hosts, settings, "kafka.bootstrap")
    await _first_to_answer(advertised or hosts, settings, "the broker's advertised.listeners")


async def _first_to_answer(
    hosts: list[tuple[str, int]], settings: KafkaSettings, source: str
) -> list[tuple[str, int]]:
    """The addresses that the cluster gives for its brokers."""
    probes = [asyncio.create_task(_probe(host, port, settings, source)) for host, port in hosts]
    try:
        for probe in asyncio.as_completed(probes):
            with suppress(InputError):
                return await probe
        return probes[0].result()
    finally:
        await cancel(*probes)


async def _probe(
    host: str, port: int, settings: KafkaSettings, source: str
) -> list[tuple[str, int]]:
    connection = AIOKafkaConnection(host, port, client_id=PREFIX, **_security(settings))
    try:
        async with asyncio.timeout(_PROBE_S):
            await connection.connect()
            metadata = await connection.send(MetadataRequest([]))
    except (*TRANSIENT, ValueError) as error:
        cause = _diagnose(error.__cause__ or error, settings, source)
        raise InputError(f"cannot connect to Kafka at {host}:{port}: {cause}") from None
    finally:
        await asyncio.wait([connection.close()], timeout=0.2)
    return [(broker[1], broker[2]) for broker in metadata.brokers]


def _diagnose(error: BaseException, settings: KafkaSettings, source: str) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            return f"its certificate is not trusted ({error.verify_message}); check kafka.ca_file"
        case ssl.SSLError() if "CERTIFICATE" in (error.reason or ""):
            return "it refused the client certificate; check kafka.cert_file"
        case errors.SaslAuthenticationFailed():
            return f"wrong username or password for {settings.sasl_mechanism}"
        case errors.UnsupportedSaslMechanismError():
            return f"it does not offer {settings.sasl_mechanism}; check kafka.sasl_mechanism"
        case socket.gaierror() | UnicodeError():
            return f"no host has this name; check the address in {source}"
        case TimeoutError() | asyncio.CancelledError():
            return f"no answer in {_PROBE_S} s; check the address in {source}"
        case OSError() if not isinstance(error, ssl.SSLError | ConnectionResetError):
            return f"nothing listens there; check the address in {source}"
    return (
        f"it does not answer as Kafka over {settings.security_protocol}; "
        f"check kafka.security_protocol and the address in {source}"
    )


@asynccontextmanager
async def started(client: Any) -> AsyncIterator[Any]:
    """Start an aiokafka producer, consumer or admin client and stop it, each in limited time."""
    try:
        async with asyncio.timeout(PATIENCE_S):
            await client.start()
        yield client
    finally:
        await _stop(client)


async def _stop(client: Any) -> None:
    if isinstance(client, AIOKafkaAdminClient):
        await client.close()
        return
    stopping = asyncio.ensure_future(client.stop())
    try:
        await asyncio.wait([stopping], timeout=_CLOSE_S)
    finally:
        await cancel(stopping)
        # A stop that gave up leaves the client retrying in the background, for good.
        if sender := getattr(client, "_sender", None):
            await cancel(*filter(None, [sender.sender_task]))
            await client.client.close()
        else:
            await client._client.close()


@asynccontextmanager
async def connect(settings: KafkaSettings) -> AsyncIterator[Any]:
    """An admin client, once the connection is known to work."""
    await check_connection(settings)
    async with admin_client(settings) as admin:
        yield admin


def admin_client(settings: KafkaSettings) -> AbstractAsyncContextManager[Any]:
    return started(AIOKafkaAdminClient(**client_options(settings)))


async def cancel(*tasks: asyncio.Future[Any]) -> None:
    """End tasks whose outcome no longer matters. aiokafka's may swallow one cancellation."""
    while pending := [task for task in tasks if task.cancel()]:
        await asyncio.wait(pending, timeout=_CLOSE_S)
    for task in tasks:
        if not task.cancelled():
            task.exception()


def raise_if_forbidden(error: BaseException) -> None:
    """Turn a missing permission, which no retry will mend, into an `InputError`."""
    for cause in (error, error.__cause__):
        if isinstance(cause, _FORBIDDEN):
            raise InputError(f"Kafka denies this user access: {cause}") from error


@contextmanager
def explained() -> Iterator[None]:
    """Report a failure of Kafka as one line, where there is to be no retry."""
    try:
        yield
    except BrokenPipeError:
        raise
    except TRANSIENT as error:
        raise_if_forbidden(error)
        raise InputError(f"Kafka failed: {describe(error)}") from error


def describe(error: BaseException) -> str:
    cause = error.__cause__ if type(error) is errors.KafkaError and error.__cause__ else error
    match cause:
        case TimeoutError():
            return "no answer in time"
        case errors.KafkaConnectionError() | errors.NodeNotReadyError():
            return "no connection to a broker"
        case errors.ProducerFenced():
            return "another worker has taken over, or the transaction timed out"
    return str(cause) or repr(cause)


def quieten_client_logs() -> None:
    """aiokafka logs every retry, and asyncio each future that aiokafka drops after a failure."""
    for name in ("aiokafka", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
