import asyncio
import socket

import pytest

from stream_hmm.config import kafka
from stream_hmm.errors import InputError
from stream_hmm.runtime.health import Health, PartitionStatus
from stream_hmm.runtime.metrics import Metrics


def test_a_surge_is_judged_by_the_latest_records_however_they_are_batched():
    health = Health()
    health.note_records(100_000, range(0, 100_000, 20))
    assert not health.problems()
    health.note_records(20_000, range(19_950, 20_000))
    assert "rejected" in health.problems()[0]
    health.note_records(450, [])
    assert health.problems()
    health.note_records(1, [])
    assert not health.problems()


def test_silence_and_a_stalled_partition_fail_but_waiting_for_input_does_not():
    now = [0]
    health = Health(lambda: now[0])
    health.partitions[3] = status = PartitionStatus(lambda: now[0])
    with status.waiting():
        now[0] = 100
        assert health.problems() == ["Kafka has not answered for 100 s"]
    now[0] = 200
    health.note_contact()
    assert health.problems() == ["partition 3 has been stalled for 100 s"]
    status.note_progress()
    assert not health.problems()


def test_a_taken_port_is_an_error_only_where_it_was_chosen(monkeypatch):
    async def address(**settings):
        async with Metrics("test").served(kafka.KafkaSettings(**settings), "search") as served:
            return served

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setitem(kafka._METRICS_PORTS, "search", port)
        host, _, found = asyncio.run(address()).rpartition(":")
        assert (host, int(found) == port) == ("http://127.0.0.1", False)
        with pytest.raises(InputError, match="cannot serve metrics"):
            asyncio.run(address(metrics_address=f"127.0.0.1:{port}"))
