"""One broker for all the tests that need one. They are left out where it cannot run."""

import gc
import os
from functools import partial
from uuid import uuid4

import pytest

from tests.kafka.broker import Broker, missing_tools
from tests.kafka.rig import Rig


@pytest.fixture(scope="session")
def broker():
    with Broker(secure=True) as running:
        yield running


@pytest.fixture
def name():
    """A name for a deployment or a topic that no other test uses."""
    return f"test-{uuid4().hex[:8]}"


@pytest.fixture
def make_rig(broker, tmp_path, name):
    yield partial(Rig, broker.address, tmp_path, name)
    gc.collect()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    absent = missing_tools() if os.environ.get("CI") != "true" else []
    for item in items:
        if "broker" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.kafka)
            # aiokafka, if stopped while it connects, leaves its socket to the garbage collector.
            item.add_marker(pytest.mark.filterwarnings("ignore::ResourceWarning"))
            if absent:
                item.add_marker(pytest.mark.skip(reason=f"needs {' and '.join(absent)}"))


def pytest_terminal_summary(terminalreporter):
    skipped = sum(
        "kafka" in report.keywords for report in terminalreporter.stats.get("skipped", ())
    )
    if skipped and (absent := missing_tools()):
        terminalreporter.write_line(f"Left out {skipped} Kafka tests: no {' or '.join(absent)}.")
