"""What a worker has committed, as Prometheus metrics, a health check and an occasional log line."""

import errno
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.aiohttp import make_aiohttp_handler
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stream_hmm.config.kafka import KafkaSettings, split_address
from stream_hmm.errors import InputError
from stream_hmm.runtime.health import Health
from stream_hmm.stream.counts import Counts

log = logging.getLogger(__name__)

_LOG_EVERY_S = 30


@dataclass(frozen=True)
class Receipt:
    """What one transaction did."""

    counts: Counts
    outputs: int
    dead_letters: int
    rejected_rows: list[int]
    trouble: str | None
    """The place and the reason of the first dead letter."""


class Metrics(Collector):
    def __init__(self, deployment: str) -> None:
        self._deployment = deployment
        self.counts, self.health = Counts(), Health()
        self._outputs = self._dead_letters = 0
        self._next_log: dict[str, float] = {}
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._commit_seconds = Histogram(
            "stream_hmm_commit_seconds",
            "Time to write and commit a transaction.",
            ["deployment"],
            registry=self._registry,
        ).labels(deployment)

    def committed(self, receipt: Receipt, seconds: float) -> None:
        self.counts.add(receipt.counts)
        self._outputs += receipt.outputs
        self._dead_letters += receipt.dead_letters
        self._commit_seconds.observe(seconds)
        self.health.note_records(receipt.counts.records, receipt.rejected_rows)
        if receipt.trouble and self._due("dead letters"):
            log.warning(f"dead letter from {receipt.trouble}", extra={"total": self._dead_letters})
        if receipt.counts.evicted and self._due("evictions"):
            log.warning("keys closed early at max_live_keys", extra={"total": self.counts.evicted})
        if receipt.counts.records and self._due("progress"):
            log.info(str(self.counts), extra={"outputs": self._outputs})

    def collect(self) -> Iterator[Metric]:
        counts, own = self.counts, [self._deployment]
        records = CounterMetricFamily(
            "stream_hmm_records", "Input records committed.", labels=["deployment", "outcome"]
        )
        for outcome in ("processed", "duplicate", "rejected"):
            records.add_metric([*own, outcome], getattr(counts, outcome))
        records.add_metric([*own, "ignored"], sum(counts.ignored.values()))
        yield records

        for kind, name, meaning, value in (
            (CounterMetricFamily, "outputs", "Outputs committed.", self._outputs),
            (CounterMetricFamily, "dead_letters", "Dead letters committed.", self._dead_letters),
            (CounterMetricFamily, "evicted_keys", "Keys closed for room.", counts.evicted),
            (GaugeMetricFamily, "healthy", "1 while /health passes.", not self.health.problems()),
        ):
            family = kind(f"stream_hmm_{name}", meaning, labels=["deployment"])
            family.add_metric(own, value)
            yield family

        labels = ["deployment", "partition"]
        lag = GaugeMetricFamily("stream_hmm_lag_records", "Offsets still to read.", labels=labels)
        live = GaugeMetricFamily("stream_hmm_live_keys", "Open threads or sessions.", labels=labels)
        for number, status in self.health.partitions.items():
            lag.add_metric([*own, str(number)], status.lag)
            live.add_metric([*own, str(number)], status.live_keys)
        yield from (lag, live)

    @asynccontextmanager
    async def served(self, settings: KafkaSettings, monitor: str) -> AsyncIterator[str]:
        """Serve /metrics, /health and /live, and give their address."""
        application = web.Application()
        application.router.add_get("/metrics", make_aiohttp_handler(self._registry))
        application.router.add_get("/health", self._answer_health)
        application.router.add_get("/live", _answer_live)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            address = settings.metrics_address_of(monitor)
            await _listen(runner, address, chosen=settings.metrics_address is not None)
            yield f"http://{address.rpartition(':')[0]}:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()

    async def _answer_health(self, _: web.Request) -> web.Response:
        problems = self.health.problems()
        answer = {"healthy": not problems, "problems": problems}
        return web.json_response(answer, status=503 if problems else 200)

    def _due(self, subject: str) -> bool:
        now = time.monotonic()
        if due := now >= self._next_log.get(subject, now):
            self._next_log[subject] = now + _LOG_EVERY_S
        return due


async def _answer_live(_: web.Request) -> web.Response:
    return web.json_response({"live": True})


async def _listen(runner: web.AppRunner, address: str, *, chosen: bool) -> None:
    """Workers that share a machine cannot all have the default port."""
    host, port = split_address(address)
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        if chosen or error.errno != errno.EADDRINUSE:
            raise InputError(f"cannot serve metrics at {address}: {error.strerror}") from error
        log.warning(f"{address} is in use, so metrics are on another port")
        await web.TCPSite(runner, host, 0).start()
