"""The dashboard at 50,000 events a second, beside browsers that never read, and drift's cost."""

import socket
import subprocess
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl

import stream_hmm
from benchmarks.harness import Row, best_seconds, main
from benchmarks.search_log import search_log, write_search_log
from stream_hmm.runtime.drift import DriftWatch
from tests.dashboard.process import Dashboard

RATE = 50_000
SECONDS = 30
WRITES_A_SECOND = 10
STUCK_BROWSERS = 20
VIEWS = {"search": "live", "rumours": "queue"}


def search_events():
    return search_log(RATE * SECONDS, per_session=50, span_s=20_000)


def rumour_events():
    """The invented sample again and again, under new ids and over some weeks."""
    sample = pl.read_ndjson(Path(stream_hmm.__file__).with_name("samples") / "posts.jsonl")
    copies = pl.DataFrame({"copy": range(RATE * SECONDS // len(sample) + 1)})
    posted = pl.col("created_at").str.to_datetime(time_zone="UTC")
    return (
        sample.join(copies, how="cross")
        .with_columns(
            pl.col("^(thread_|parent_)?id$").cast(pl.String) + "-" + pl.col("copy").cast(pl.String),
            created_at=posted - pl.duration(minutes=20 * pl.col("copy")),
        )
        .sort("created_at", maintain_order=True)
        .head(RATE * SECONDS)
    )


def stick(stack, url, view):
    """Browsers that ask for far more than their sockets hold, and read none of it."""
    address = urlsplit(url)
    request = f"GET /api/state?view={view} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    for _ in range(STUCK_BROWSERS):
        browser = stack.enter_context(socket.create_connection((address.hostname, address.port)))
        browser.sendall(request * 200)


def pour(pipe, writes, paced):
    start = time.perf_counter()
    for index, lines in enumerate(writes):
        time.sleep(max(start + paced * index / WRITES_A_SECOND - time.perf_counter(), 0))
        pipe.write(lines)
        pipe.flush()


def resident_gb(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096 / 1e9


def watch(scratch, monitor, writes, *, paced, stuck):
    """Seconds to take the events; and each second, the page's wait and the memory."""
    warm_up, query, readings = 2 * WRITES_A_SECOND, f"view={VIEWS[monitor]}", []
    arguments = "dashboard", monitor, "-", "--port", 0
    with Dashboard(scratch, *arguments, stdin=subprocess.PIPE) as page, ExitStack() as stack:
        pour(page.process.stdin, writes[:warm_up], paced=False)
        page.state_once(lambda state: state["health"]["events"] == 2 * RATE, query)
        if stuck:
            stick(stack, page.url, VIEWS[monitor])
            time.sleep(10)  # Until their sockets are full.
        start = time.perf_counter()
        writer = threading.Thread(target=pour, args=(page.process.stdin, writes[warm_up:], paced))
        writer.start()
        while writer.is_alive():
            asked = time.perf_counter()
            state = page.call(f"state?{query}")
            readings.append((time.perf_counter() - asked, resident_gb(page.process)))
            writer.join(0.5)
        seconds = time.perf_counter() - start
        assert state["rows"]
        assert not state["health"]["problems"]
        return seconds, *np.array(readings).T


def drift_cost(scratch):
    config = stream_hmm.load_config("search")
    monitor = stream_hmm.monitor_factory(config)()
    events = stream_hmm.read_events(config, write_search_log(scratch, 10**6, 20, 86_400))
    batches = [monitor.process_frame(batch) for batch in events.iter_slices(32_768)]
    seconds = best_seconds(lambda: list(map(DriftWatch(monitor, config.drift).observe, batches)))
    return Row("drift watch, an event", seconds / len(events) * 1e6, "µs")


def run(scratch):
    yield drift_cost(scratch)
    for monitor, events in (("search", search_events()), ("rumours", rumour_events())):
        writes = [
            part.write_ndjson().encode() for part in events.iter_slices(RATE // WRITES_A_SECOND)
        ]
        name, timed = f"dashboard, {monitor}", RATE * (SECONDS - 2)
        seconds, waits, memory = watch(scratch, monitor, writes, paced=True, stuck=True)
        yield Row(f"{name} at {RATE:,} a second: time to take {SECONDS - 2} s of events", seconds)
        yield Row(f"{name}: the page's wait, 95th percentile", np.quantile(waits, 0.95))
        yield Row(f"{name}: memory halfway", memory[len(memory) // 2], "GB")
        yield Row(f"{name}: memory at the end", memory[-1], "GB")
        for stuck, beside in ((False, "alone"), (True, f"beside {STUCK_BROWSERS} stuck browsers")):
            seconds, _, _ = watch(scratch, monitor, writes, paced=False, stuck=stuck)
            yield Row(f"{name} at full speed, {beside}: an event", seconds / timed * 1e6, "µs")


if __name__ == "__main__":
    main(run)
