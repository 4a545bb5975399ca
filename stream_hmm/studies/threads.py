"""Conversation threads as sequences of stances (Dungs 2019, section 5.2.1)."""

import numpy as np
import polars as pl

from stream_hmm.config.study import StudySettings
from stream_hmm.custom.model import ACTION, CustomModel
from stream_hmm.custom.sequences import Sequences
from stream_hmm.custom.settings import CustomSettings
from stream_hmm.errors import InputError
from stream_hmm.hmm import forward
from stream_hmm.rumours.heads import fit_stance
from stream_hmm.rumours.model import ClassFilter, RumourModel
from stream_hmm.rumours.posts import STANCES
from stream_hmm.rumours.reading import Reader
from stream_hmm.rumours.settings import RumourSettings
from stream_hmm.rumours.threads import gather
from stream_hmm.rumours.thresholds import balanced_point, trace_curve
from stream_hmm.stored import ModelFile
from stream_hmm.stream.report import Progress

_CLASSES = ("rumour", "other")


class StanceLog:
    """Labelled posts as a custom monitor's events, in which each `event` is a participant."""

    def __init__(
        self,
        posts: pl.DataFrame,
        settings: RumourSettings,
        study: StudySettings,
        progress: Progress,
    ) -> None:
        if study.separate_by or study.team_log or study.save:
            raise InputError("a study of threads has no separate_by, team_log or save")
        threads = gather(posts, settings.model_copy(update={"encoder": None}), progress)
        tested = threads.labels["event"].is_in(study.test_users).fill_null(False).to_numpy()
        self._stance = fit_stance(threads, ~tested)
        self._min_posts = settings.min_posts
        reader = Reader(self._stance, [RumourModel.bundled().detector.heads])
        stances = reader.read(threads.features, settings.use_given_stance).stance
        training, labels = settings.training, threads.labels[threads.thread]
        self.events = pl.DataFrame(
            {
                "session_id": threads.events["thread_id"],
                "timestamp": threads.events["created_at"],
                "action": pl.Series([*STANCES, None]).gather(stances),
                "user": labels["event"],
                "label": np.where(labels["is_rumour"], *_CLASSES),
                "weight": labels["weight"],
            }
        ).filter(threads.length[threads.thread] >= training.shortest_thread, stances >= 0)
        long_enough = f"of {training.shortest_thread} or more posts"
        if self.events["label"].n_unique() < len(_CLASSES):
            raise InputError(f"a study needs both rumours and other threads {long_enough}")
        self.settings = CustomSettings.model_validate(
            {"symbols": STANCES, "equal_shares": True, "idle_timeout_s": settings.idle_timeout_s}
            | training.model_dump(include={"restarts", "iterations", "seed"})
        )
        self.notes = [
            f"A session is a thread {long_enough}, a participant is an event, and an observation "
            "is a post's stance as the stance model reads it."
        ]

    def monitor_model(self, fitted: ModelFile, sequences: Sequences) -> RumourModel:
        """A rumour model whose log-odds are the plain likelihood ratio of the fitted pair."""
        assert isinstance(fitted, CustomModel)
        pair = [fitted.hmms[name] for name in _CLASSES]
        running = [forward(hmm, sequences.codes, sequences.lengths).log_likelihood for hmm in pair]
        checked = np.minimum(sequences.lengths, self._min_posts)[sequences.session_of] - 1
        log_odds = (running[0] - running[1])[sequences.position == checked]
        truth = (sequences.sessions["label"] == _CLASSES[0]).to_numpy()
        curve = tuple(trace_curve(log_odds, truth, sequences.weights))
        positive, negative = (h.replace(channels={"stance": h.channels[ACTION]}) for h in pair)
        plain = ClassFilter(
            positive=positive,
            negative=negative,
            stances=STANCES,
            time="since_previous",
            prior=0,
            weights={"stance": 1},
            limit=None,
            fade_posts=None,
        )
        detector = RumourModel.bundled().detector.model_copy(
            update={
                "filter": plain,
                "base_rate": 0.5,
                "balanced": balanced_point(curve, 0.5),
                "curve": curve,
            }
        )
        return RumourModel(detector=detector, veracity=None, stance=self._stance)
