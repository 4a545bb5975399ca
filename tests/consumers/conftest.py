from pathlib import Path

import pytest

import stream_hmm

SAMPLES = Path(stream_hmm.__file__).with_name("samples")


@pytest.fixture(scope="session")
def sample_outputs():
    """Everything that each monitor says about its bundled sample."""
    outputs = {}
    for name, sample in [("rumours", "posts.jsonl"), ("search", "search.jsonl")]:
        config = stream_hmm.load_config(name, settings={"emit": "all"})
        monitor = stream_hmm.monitor_factory(config)()
        parts = [monitor.process_frame(stream_hmm.read_events(config, SAMPLES / sample))]
        outputs[name] = [output for part in (*parts, *monitor.finish()) for output in part]
    return outputs
