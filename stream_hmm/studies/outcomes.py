"""Precision, recall and weighted likelihood of discovery (Yue, Han and He 2014, eq. 2 to 4)."""

import polars as pl

from stream_hmm.config.study import StudySettings
from stream_hmm.custom.settings import CustomSettings
from stream_hmm.errors import InputError
from stream_hmm.studies.teams import is_symbol


def search_outcomes(
    events: pl.DataFrame, settings: CustomSettings, study: StudySettings, save: str
) -> pl.DataFrame:
    """The measures for each `session_id`. A page is relevant to a task if two teams saved it."""
    log = events.select(
        "session_id",
        task=pl.col("task").drop_nulls().first().over("session_id").fill_null(""),
        team=pl.coalesce(
            pl.col(name).drop_nulls().first().over("session_id")
            for name in ("team", "user", "session_id")
        ),
        item=study.item,
        saved=is_symbol(events, settings, [save]),
        visited=is_symbol(events, settings, [save, study.visit or save]),
    )
    touched = log.filter("visited", pl.col("item").is_not_null())
    if not touched["saved"].any():
        raise InputError(f"study.save: no {save!r} event has the field {study.item!r}")
    pages = touched.group_by("task", "item").agg(
        savers=pl.col("team").filter("saved").n_unique().cast(pl.Float64),
        visitors=pl.col("team").n_unique().cast(pl.Float64),
    )
    relevant = pl.col("savers") >= 2
    # Eq. 4 is 0/0 for a page that one team alone has seen. It is not relevant, so it adds nothing.
    discovery = ((pl.col("savers") - 1) / (pl.col("visitors") - 1) ** 2).filter(relevant)
    found = (
        touched.filter("saved")
        .unique(["session_id", "item"], maintain_order=True)
        .join(pages, ["task", "item"], maintain_order="left")
        .group_by("session_id")
        .agg(hits=relevant.sum(), precision=relevant.mean(), wld=discovery.sum())
    )
    measures = (
        log.select("session_id", "task")
        .unique(maintain_order=True)
        .join(found, "session_id", how="left", maintain_order="left")
        .join(pages.filter(relevant).group_by("task").len(), "task", "left", maintain_order="left")
        .select(
            "session_id",
            "precision",
            recall=pl.col("hits").fill_null(0) / pl.col("len"),
            wld=pl.col("wld").fill_null(0),
        )
    )
    return measures if study.visit else measures.drop("wld")
