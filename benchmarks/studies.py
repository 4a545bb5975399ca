"""The thesis' restart search: 1,000 restarts of 3 to 15 states, 10 iterations, one PHEME fold."""

import logging
from collections.abc import Iterator
from pathlib import Path

from hmmlearn.hmm import CategoricalHMM

from benchmarks.harness import COMMAND, PHEME, Row, best_seconds, main, run_process
from stream_hmm import load_config, read_events
from stream_hmm.custom.sequences import read_sequences
from stream_hmm.custom.training import by_class
from stream_hmm.stream.report import no_progress
from stream_hmm.studies.sizes import sweep
from stream_hmm.studies.threads import StanceLog

CONFIG = Path(__file__).parents[1] / "configs" / "study-rumours.toml"
RESTARTS = 16


def run(scratch: Path) -> Iterator[Row]:
    if not PHEME.exists():
        return
    yield _side_by_side()
    usage = run_process([COMMAND, "study", CONFIG, PHEME, "--out", scratch / "study"])
    yield Row("study: the thesis' whole restart search, with its report", usage.seconds)


def _side_by_side() -> Row:
    """hmmlearn makes one restart of each size, as all of them would take it hours."""
    config = load_config(CONFIG, settings={"training": {"restarts": RESTARTS}})
    study = config.study
    log = StanceLog(read_events(config, PHEME, labels=True), config.rumours, study, no_progress)
    sequences = read_sequences(log.events, log.settings)
    fold = sequences.take(~sequences.participants.is_in(study.test_users).to_numpy())
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)

    def peer() -> None:
        for states in range(study.min_states, study.max_states + 1):
            for part in by_class(fold).values():
                options = {"n_iter": log.settings.iterations, "tol": 0, "random_state": 0}
                model = CategoricalHMM(states, implementation="scaling", **options)
                model.fit(part.codes[:, None], part.lengths)

    ours = best_seconds(lambda: sweep(fold, log.settings, study, no_progress), repeats=2) / RESTARTS
    path = "study: one restart of each size and class on a PHEME fold"
    return Row(path, ours, peer_name="hmmlearn", peer=best_seconds(peer, repeats=1))


if __name__ == "__main__":
    main(run)
