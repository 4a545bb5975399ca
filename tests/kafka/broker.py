"""A real Apache Kafka broker on loopback, for tests, benchmarks and demonstrations.

`python -m tests.kafka.broker` runs one until it is interrupted, and prints its address.
"""

import asyncio
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

VERSION = "4.4.0"
JARS = Path(__file__).parents[2] / ".cache" / f"kafka-{VERSION}"
USERNAME, PASSWORD = "monitor", "correct-horse"
_CLUSTER_ID = "c3RyZWFtLWhtbS10ZXN0cw"
_START_S = 180
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>local</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
    <version>{VERSION}</version>
  </dependency></dependencies>
</project>"""


def missing_tools():
    """What would have to be installed for a broker to run."""
    needed = {"Java": "java"} if JARS.is_dir() else {"Java": "java", "Maven": "mvn"}
    return [name for name, program in needed.items() if not shutil.which(program)]


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [held.getsockname()[1] for held in sockets]


class Broker:
    """Runs inside `with`. Its `address` takes plain connections.

    With `secure`, `sasl_address` takes SASL_SSL (PLAIN and SCRAM, as `USERNAME`), and
    `tls_address` wants a client certificate. `certificate` serves as the authority and, as it
    holds its key, as a client's certificate too.
    """

    def __init__(self, *, secure=False, warm_up_fast=True, properties=None):
        self._secure = secure
        self._properties = properties or {}
        # The quick compiler alone starts sooner, and is slower at length.
        self._java_options = ["-XX:TieredStopAtLevel=1"] if warm_up_fast else []
        self._process = None
        addresses = [f"127.0.0.1:{port}" for port in free_ports(4)]
        self.address, self.sasl_address, self.tls_address, self._controller = addresses

    def __enter__(self):
        if missing := missing_tools():
            raise SystemExit(f"a local Kafka broker needs {' and '.join(missing)}")
        _fetch_jars()
        self._folder = Path(tempfile.mkdtemp(prefix="kafka-"))
        self.certificate = self._folder / "certificate.pem"
        try:
            self._format()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._folder)

    def start(self):
        """Start on the same ports and data as before, and wait until it serves."""
        log = self._folder / "broker.log"
        with log.open("wb") as output:
            # In a session of its own, it outlasts an interrupt for as long as its clients need.
            self._process = subprocess.Popen(
                self._java("kafka.Kafka"), stdout=output, stderr=output, start_new_session=True
            )
        deadline = time.monotonic() + _START_S
        while not self._serves():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the broker did not start: {log.read_text()}")
            time.sleep(0.2)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def _serves(self):
        async def has_broker():
            admin = AIOKafkaAdminClient(bootstrap_servers=self.address)
            try:
                await admin.start()
                return bool((await admin.describe_cluster())["brokers"])
            finally:
                await admin.close()

        with suppress(OSError, KafkaError):
            socket.create_connection(self.address.split(":")).close()
            return asyncio.run(has_broker())
        return False

    def _java(self, *program):
        options = ["-Xmx1g", "-XX:+UseSerialGC", "-Xmn64m", *self._java_options]
        return ["java", *options, "-cp", f"{JARS}/*", *program, self._folder / "server.properties"]

    def _format(self):
        listeners = {"PLAINTEXT": self.address, "CONTROLLER": self._controller}
        properties, users = {}, []
        if self._secure:
            listeners |= {"SASL_SSL": self.sasl_address, "SSL": self.tls_address}
            properties = self._security_properties()
            for bits in (256, 512):
                users += ["--add-scram", f"SCRAM-SHA-{bits}=[name={USERNAME},password={PASSWORD}]"]
        properties |= {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self._controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(f"{name}://{address}" for name, address in listeners.items()),
            "listener.security.protocol.map": ",".join(
                f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in listeners
            ),
            "log.dirs": self._folder / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "auto.create.topics.enable": "false",
            **self._properties,
        }
        lines = [f"{name}={value}\n" for name, value in properties.items()]
        (self._folder / "server.properties").write_text("".join(lines))
        _run(self._java("kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, *users, "-c"))

    def _security_properties(self):
        authority = self._folder / "authority.pem"
        key = make_certificate(authority)
        self.certificate.write_text(key + authority.read_text())
        listener, modules = "listener.name.sasl_ssl", "org.apache.kafka.common.security"
        scram = f"{modules}.scram.ScramLoginModule required;"
        plain = f'{modules}.plain.PlainLoginModule required user_{USERNAME}="{PASSWORD}";'
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.certificate,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": authority,
            "listener.name.ssl.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
            f"{listener}.plain.sasl.jaas.config": plain,
            f"{listener}.scram-sha-256.sasl.jaas.config": scram,
            f"{listener}.scram-sha-512.sasl.jaas.config": scram,
        }


def make_certificate(path):
    """Write a self-signed certificate for 127.0.0.1, and return its key."""
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=127.0.0.1 -keyout -"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    return _run(["openssl", *request.split(), *names, "-out", path])


def _fetch_jars():
    if JARS.is_dir():
        return
    JARS.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=JARS.parent) as draft:
        pom, libs = Path(draft, "pom.xml"), Path(draft, "libs")
        pom.write_text(_POM)
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={libs}"]
        _run(["mvn", "-q", "-B", "-f", pom, *goal])
        with suppress(OSError):  # Another process has just done the same.
            libs.rename(JARS)


def _run(command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stdout}{done.stderr}")
    return done.stdout


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Broker() as broker:
        print(broker.address, flush=True)
        signal.pause()
