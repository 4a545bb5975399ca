"""Start-up, training and evaluation, as whole processes."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import COMMAND, DATA, PHEME, SAMPLES, Row, main, run_process

PATHAK = DATA / "search" / "pathak2024.jsonl.gz"
PATHAK_CONFIG = Path(__file__).parents[1] / "configs" / "pathak2024.toml"


def start_up(scratch: Path) -> Iterator[Row]:
    yield Row("--help", min(run_process([COMMAND, "--help"]).seconds for _ in range(5)))
    for monitor, sample in (("rumours", "posts.jsonl"), ("search", "search.jsonl")):
        replay = [COMMAND, "replay", monitor, SAMPLES / sample]
        empty_cache = {"NUMBA_CACHE_DIR": str(scratch / monitor)}
        first, *later = (run_process(replay, empty_cache).seconds for _ in range(4))
        yield Row(f"first replay of {monitor}, with compiling", first)
        yield Row(f"small replay of {monitor}", min(later))
    demo = run_process([COMMAND, "demo"], {"NUMBA_CACHE_DIR": str(scratch / "demo")})
    yield Row("first demo, with compiling", demo.seconds)


def learning(scratch: Path) -> Iterator[Row]:
    for name, monitor, log in (("pheme5", "rumours", PHEME), ("pathak2024", PATHAK_CONFIG, PATHAK)):
        if log.exists():
            train = [COMMAND, "train", monitor, log, "--out", scratch / "model.json"]
            empty_cache = {"NUMBA_CACHE_DIR": str(scratch / name)}
            yield Row(
                f"first train on {name}, with compiling", run_process(train, empty_cache).seconds
            )
            yield Row(f"train on {name}", run_process(train, empty_cache).seconds)
            evaluate = run_process([COMMAND, "evaluate", monitor, log], empty_cache)
            yield Row(f"evaluate on {name}", evaluate.seconds)


def run(scratch: Path) -> Iterator[Row]:
    yield from start_up(scratch)
    yield from learning(scratch)


if __name__ == "__main__":
    main(run)
