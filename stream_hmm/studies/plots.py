"""The plots of a report, each as an SVG document."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ParamSpec

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from stream_hmm.arrays import Floats
from stream_hmm.studies.diagram import COLOURS
from stream_hmm.studies.markup import clipped

Arguments = ParamSpec("Arguments")
Rows = Sequence[Mapping[str, Any]]

_STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.use": True,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
    "svg.fonttype": "none",  # The reader's browser has the fonts for the reader's script.
    "svg.hashsalt": "stream-hmm",  # With no date either, the same study gives the same bytes.
    "text.parse_math": False,
}
_MOST_LINES = 12


def _as_svg(plot: Callable[Arguments, Figure]) -> Callable[Arguments, str]:
    @wraps(plot)
    def drawn(*args: Arguments.args, **kwargs: Arguments.kwargs) -> str:
        svg = io.StringIO()
        with rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "Glyph .* missing|Matplotlib currently does not support"
            )
            plot(*args, **kwargs).savefig(svg, format="svg", metadata={"Date": None})
        return svg.getvalue()

    return drawn


@_as_svg
def sizes(rows: Rows, chosen: int) -> Figure:
    figure = Figure((8.6, 3.3))
    held_out = "held_out" in rows[0]
    panels = figure.subplots(1, 1 + held_out, squeeze=False)[0]
    states = [row["states"] for row in rows]
    for name in ("bic", "aic"):
        panels[0].plot(states, [row[name] for row in rows], marker="o", label=name.upper())
    panels[0].set_ylabel("lower is better")
    panels[0].legend()
    if held_out:
        means, errors = ([row[name] for row in rows] for name in ("held_out", "standard_error"))
        panels[1].errorbar(states, means, errors, marker="o", color=COLOURS[2], capsize=3)
        panels[1].set_ylabel("held-out log-likelihood of a session")
    for panel in panels:
        panel.axvline(chosen, color="grey", linestyle=":")
        panel.set(xlabel="hidden states", xticks=states[:: 1 + len(states) // 16])
    return figure


@_as_svg
def calibration(quantiles: Mapping[str, Floats]) -> Figure:
    """How far each common symbol's durations stray from the model's distribution."""
    figure = Figure((8.6, 3.3))
    axes, levels = figure.subplots(), np.linspace(0, 1, 201)
    symbols = sorted(quantiles, key=lambda symbol: -len(quantiles[symbol]))[: len(COLOURS)]
    lines = []
    for symbol in symbols:
        below = np.searchsorted(np.sort(quantiles[symbol]), levels, "right") / len(
            quantiles[symbol]
        )
        lines += axes.plot(levels, below - levels)
    axes.axhline(0, color="grey", linestyle=":")
    axes.set(xlabel="share of durations expected to be shorter", ylabel="observed less expected")
    figure.legend(lines, [clipped(symbol, 24) for symbol in symbols], loc="outside right upper")
    return figure


@_as_svg
def differences(rows: Rows, columns: Sequence[str]) -> Figure:
    """Each group's mean, for the first rows."""
    rows = rows[:_MOST_LINES]
    figure = Figure((8.6, 1.1 + 0.3 * len(rows)))
    axes, places = figure.subplots(), np.arange(len(rows))
    means = np.array([[row[column] for row in rows] for column in columns], dtype=float)
    axes.hlines(places, np.nanmin(means, axis=0), np.nanmax(means, axis=0), color="#aab2bb")
    markers = [
        axes.plot(group, places, marker="osD^v"[number % 5], linestyle="")[0]
        for number, group in enumerate(means)
    ]
    labels = [clipped(row["transition"], 44) + " *" * row["significant"] for row in rows]
    axes.set_yticks(places, labels)
    axes.set(xlabel="mean probability; * marks a significant difference", xlim=0)
    axes.invert_yaxis()
    figure.legend(markers, [clipped(column, 24) for column in columns], loc="outside right upper")
    return figure
