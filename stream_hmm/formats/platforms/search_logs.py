"""OpenSearch's User Behavior Insights, and the log of the sowiport digital library."""

import polars as pl

from stream_hmm.formats.platforms.platform import ONCE, Platform


def _translated(names: dict[str, str]) -> pl.Expr:
    """The built-in action for each name that is listed. Others stay, for a config to map."""
    table = {name: action for action, listed in names.items() for name in listed.split()}
    folded = pl.col("action").str.strip_chars().str.to_lowercase()
    return folded.replace_strict(table, default=None, return_dtype=pl.String)


def _or_in_source(*keys: str) -> tuple[str, ...]:
    return (*keys, *(f"_source.{key}" for key in keys))


_UBI_ACTION = _translated(
    {
        "query": "search on_search brand_filter type_filter product_sort",
        "snippet": "impression product_hover",
        "abstract": "click item_click view watch",
        "mark": "add_to_cart purchase",
    }
)
_IS_QUERY = pl.col("_query").is_not_null()

UBI = Platform(
    "ubi",
    "session_id",
    signatures=(
        {"client_id", "action_name"},
        {"client_id", "user_query"},
        {"_source.client_id", "_source.timestamp"},
    ),
    paths={
        "session_id": (),  # Events have one and queries do not, which would part the two.
        "user": _or_in_source("client_id", "user_id", "session_id"),
        "timestamp": _or_in_source("timestamp"),
        "action": _or_in_source("action_name"),
        "_query": _or_in_source("user_query", "query_id"),
        "_bulk": ("index", "create"),
    },
    derived={
        "action": pl.coalesce(_UBI_ACTION, "action", pl.when(_IS_QUERY).then(pl.lit("query")))
    },
    ignored={"bulk instruction": pl.col("_bulk").is_not_null() & pl.col("timestamp").is_null()},
    infer_key=True,
)

# Dungs' table A.1, with the `view_` entries that its section 4.2.1 describes.
_SOWIPORT_ACTION = _translated(
    {
        "query": """goto_advanced_search goto_advanced_search_reconf goto_last_search search
            search_advanced search_change_facets search_change_nohts search_change_nohts_2
            search_change_only_fulltext search_change_only_fulltext_2 search_change_paging
            search_change_sorting search_from_history search_institution search_keyword
            search_person search_thesaurus search_with_cts_possibility select_from_cts""",
        "snippet": "view_record",
        "abstract": "view_citation view_description view_references",
        "mark": """export_bib export_cite export_mail export_search_mail goto_favorites
            goto_fulltext goto_google_books goto_google_scholar save_to_multiple_favorites
            to_favorites""",
    }
)

SOWIPORT = Platform(
    "sowiport",
    "session_id",
    signatures=({"session_id", "date", "mapping_action_label"},),
    paths={
        "timestamp": ("date",),
        "action": ("mapping_action_label",),
        "duration": ("action_length",),
        "_log_id": ("log_id",),
    },
    derived={
        "action": _SOWIPORT_ACTION.fill_null(pl.col("action")),
        "duration": pl.when(~pl.col("duration").cast(pl.String).str.starts_with("-")).then(
            "duration"
        ),
        ONCE: pl.concat_str("session_id", "_log_id", _SOWIPORT_ACTION, separator=" "),
    },
)
