"""Reads the daemon's vital figures from its workers' Prometheus pages."""

import asyncio
from collections import Counter
from typing import NoReturn

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from stream_hmm.runtime.dashboard.health import TICK_S, Vitals
from stream_hmm.runtime.dashboard.panel import Panel

_PATIENCE_S = 3


async def watch_workers(panel: Panel) -> NoReturn:
    config, health = panel.config, panel.health
    addresses = config.dashboard.workers or [config.kafka.metrics_address_of(config.monitor)]
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_PATIENCE_S)) as session:
        while True:
            pages = await asyncio.gather(*(_read(session, at, config.name) for at in addresses))
            for address, page in zip(addresses, pages, strict=True):
                health.problems.pop(address, None)
                if not page:
                    health.problems[address] = (
                        f"No worker of {config.name} answers at {address}. "
                        "Start `stream-hmm run`, or list the workers in dashboard.workers."
                    )
                elif not page["stream_hmm_healthy"]:
                    health.problems[address] = f"A worker is unhealthy: see http://{address}/health"
            # A sum over some of the workers would pass for the whole.
            health.update(_vitals(sum(pages, Counter())) if all(pages) else Vitals())
            await asyncio.sleep(TICK_S)


async def _read(session: aiohttp.ClientSession, address: str, deployment: str) -> Counter[str]:
    """The deployment's metrics by name and outcome, summed over partitions; empty on failure."""
    figures: Counter[str] = Counter()
    try:
        async with session.get(f"http://{address}/metrics", allow_redirects=False) as response:
            families = list(text_string_to_metric_families(await response.text()))
    except (aiohttp.ClientError, TimeoutError, ValueError):
        return figures
    for family in families:
        for sample in family.samples:
            if sample.labels.get("deployment") == deployment:
                outcome = sample.labels.get("outcome")
                figures[f"{sample.name}:{outcome}" if outcome else sample.name] += int(sample.value)
    return figures


def _vitals(figures: Counter[str]) -> Vitals:
    return Vitals(
        events=figures["stream_hmm_records_total:processed"],
        lag=figures["stream_hmm_lag_records"],
        rejects=figures["stream_hmm_records_total:rejected"],
        live_keys=figures["stream_hmm_live_keys"],
    )
