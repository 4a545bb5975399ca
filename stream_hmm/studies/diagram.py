"""A model drawn as the papers draw theirs, in SVG.

States are circles on a ring, and transitions are solid arrows. A dashed line leads from each state
to a box of what it emits.
"""

import cmath
import math
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree.ElementTree import Element, tostring

import numpy as np

from stream_hmm.arrays import Floats
from stream_hmm.hmm import HMM
from stream_hmm.studies.markup import clipped, element

FAINTEST = 0.05
"""Smaller probabilities are left out."""
_FAINTEST_WAY_IN = 0.005
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#a8508b", "#b07800", "#3f4a56", "#6b4fbb", "#c2334d")
_INK, _GREY = "#1c2530", "#6b7682"
_NODE, _BOX_WIDTH, _LINE, _MOST_LINES = 27, 236, 17, 6
_HEADING = 44


def draw(hmms: Mapping[str, HMM]) -> str:
    """The models one below another, each under its name."""
    rings = [_Ring(hmm) for hmm in hmms.values()]
    width, top = max(ring.size.real for ring in rings), 0.0
    drawn = []
    for name, ring in zip(hmms, rings, strict=True):
        if name:
            top += _HEADING
            drawn.append(_text(clipped(name, 60), complex(width / 2, top - 16), size=18, bold=True))
        shift = complex((width - ring.size.real) / 2, top) - ring.corner
        drawn.append(element("g", *ring.elements(), transform=f"translate({_point(shift)})"))
        top += ring.size.imag
    svg = element(
        "svg",
        element("rect", width="100%", height="100%", fill="white"),
        *drawn,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width:.0f} {top:.0f}",
        width=round(width),
        height=round(top),
        font_family="system-ui, sans-serif",
    )
    return tostring(svg, "unicode")


class _Ring:
    """One model's layout. Points are complex numbers, and the ring's centre is 0."""

    def __init__(self, hmm: HMM) -> None:
        self._hmm, count = hmm, hmm.n_states
        self._radius = max(110, 38 * count) if count > 1 else 0
        turn = math.pi if count <= 2 else math.pi * (1.5 - (count % 2 == 0) / count)
        self._outward = [cmath.rect(1, turn + math.tau * i / count) for i in range(count)]
        self._nodes = [self._radius * direction for direction in self._outward]
        self._lines = [self._emitted(state) for state in range(count)]
        self._halves = [complex(_BOX_WIDTH, 46 + _LINE * len(lines)) / 2 for lines in self._lines]
        self._boxes = [self._box_centre(state) for state in range(count)]
        points = [node + sign * (80 + 80j) for node in self._nodes for sign in (-1, 1)]
        for box, half in zip(self._boxes, self._halves, strict=True):
            points += [box - half - (12 + 12j), box + half + (12 + 12j)]
        xs, ys = [point.real for point in points], [point.imag for point in points]
        self.corner = complex(min(xs), min(ys))
        self.size = complex(max(xs), max(ys)) - self.corner

    def _emitted(self, state: int) -> list[tuple[str, float, str]]:
        """The likeliest symbols, each with its probability and its mean duration."""
        channel = next(iter(self._hmm.channels.values()))
        ranked = sorted(
            zip(channel.symbols, channel.weights[state], strict=True), key=lambda s: -s[1]
        )
        means = {s: _seconds(each[state].mean) for s, each in channel.densities.items()}
        shown = [ranked[0], *(pair for pair in ranked[1:_MOST_LINES] if pair[1] >= FAINTEST)]
        return [(symbol, p, means.get(symbol, "")) for symbol, p in shown]

    def _box_centre(self, state: int) -> complex:
        """Outward of the state, with the box's nearest side or corner clear of its loop."""
        out, half = self._outward[state], self._halves[state]
        lean = complex(*(max(-1, min(1, 2.2 * part)) for part in (out.real, out.imag)))
        reach = complex(half.real * lean.real, half.imag * lean.imag)
        return self._nodes[state] + out * (_NODE + 56) + reach

    def elements(self) -> Iterator[Element]:
        moves = _moves(np.array(self._hmm.transition))
        for state in range(self._hmm.n_states):
            yield from self._box(state)
        curves = [self._curve(origin, target) for origin, target, _ in moves]
        for (origin, _, p), curve in zip(moves, curves, strict=True):
            yield from _arrow(curve, p, _colour(origin))
        taken: list[complex] = []
        for (origin, target, p), curve in zip(moves, curves, strict=True):
            loop = _along(curve, 0.5) + 14 * _unit(_along(curve, 0.5) - self._nodes[origin])
            taken.append(loop if origin == target else _clear_spot(curve, taken))
            yield _text(f"{p:.2f}", taken[-1], fill=_colour(origin), bold=True, halo=True)
        for state, node in enumerate(self._nodes):
            yield element("circle", cx=node.real, cy=node.imag, r=_NODE, fill=_colour(state))
            yield _text(self._label(state), node, size=15, fill="white", bold=True)

    def _label(self, state: int) -> str:
        names = self._hmm.states
        return names[state] if max(map(len, names)) <= 4 else str(state + 1)

    def _curve(self, origin: int, target: int) -> list[complex]:
        """The four points of a cubic Bézier curve."""
        start, end = self._nodes[origin], self._nodes[target]
        if origin == target:
            sides = [self._outward[origin] * cmath.rect(1, angle) for angle in (0.62, 1.38)]
            far = [start + (_NODE + 44) * side for side in sides]
            return [start + _NODE * sides[0], *far, start + (_NODE + 9) * sides[1]]
        bulge = _unit(end - start) * -1j * (16 + 0.06 * abs(end - start))
        # An arrow that passes other states keeps inside the ring, clear of them.
        inward = 1 if abs(origin - target) in (1, len(self._nodes) - 1) else 0.75
        bends = [inward * (start + (end - start) * share) + bulge for share in (1 / 3, 2 / 3)]
        leave, arrive = _unit(bends[0] - start), _unit(bends[1] - end)
        return [start + _NODE * leave, *bends, end + (_NODE + 11) * arrive]

    def _box(self, state: int) -> Iterator[Element]:
        centre, half, colour = self._boxes[state], self._halves[state], _colour(state)
        node, corner = self._nodes[state], centre - half
        bend = node + self._outward[state] * (_NODE + 70)
        link = "M {} L {} L {}".format(*map(_point, (node, bend, centre)))
        yield element("path", d=link, fill="none", stroke=_GREY, stroke_dasharray="4 4")
        size = {"width": 2 * half.real, "height": 2 * half.imag}
        yield element(
            "rect", x=corner.real, y=corner.imag, **size, rx=6, fill="white", stroke=colour
        )
        name, label = self._hmm.states[state], self._label(state)
        title = clipped(name if label == name else f"{label}. {name}", 27)
        yield _text(title, corner + (10 + 15j), size=13, anchor="start", fill=colour, bold=True)
        start = f"start {self._hmm.start[state]:.2f}"
        yield _text(start, corner + (10 + 31j), size=11, anchor="start", fill=_GREY)
        for line, (symbol, p, mean) in enumerate(self._lines[state]):
            left = corner + complex(10, 49 + _LINE * line)
            bar = {"width": p * (_BOX_WIDTH - 14), "height": _LINE - 2}
            yield element(
                "rect", x=left.real - 3, y=left.imag - 8, **bar, fill=colour, opacity=0.16
            )
            yield _text(clipped(symbol, 17 if mean else 24), left, anchor="start")
            yield _text(mean, left + _BOX_WIDTH - 56, anchor="end", fill=_GREY)
            yield _text(f"{p:.2f}", left + _BOX_WIDTH - 20, anchor="end")


def _moves(transition: Floats) -> list[tuple[int, int, float]]:
    """The likely transitions, and the likeliest way into each state, so that none seems cut off."""
    entering = transition - np.diag(transition.diagonal())
    likeliest = (entering == entering.max(axis=0)) & (entering >= _FAINTEST_WAY_IN)
    return [
        (i, j, transition[i, j])
        for i, j in np.argwhere((transition >= FAINTEST) | likeliest).tolist()
    ]


def _arrow(curve: list[complex], p: float, colour: str) -> Iterator[Element]:
    path = "M {} C {} {} {}".format(*map(_point, curve))
    opacity = min(0.4 + 1.5 * p, 1)
    yield element(
        "path", d=path, fill="none", stroke=colour, stroke_width=1 + 4 * p, opacity=opacity
    )
    heading, half_width = _unit(curve[3] - curve[2]), 3.5j + 4j * p
    tip = [curve[3] + heading * offset for offset in (10, half_width, -half_width)]
    yield element("polygon", points=" ".join(map(_point, tip)), fill=colour, opacity=opacity)


def _clear_spot(curve: list[complex], taken: list[complex]) -> complex:
    """A place on the curve for its label, away from the labels that are there already."""
    spots = [_along(curve, share) for share in (0.35, 0.45, 0.25, 0.55, 0.18, 0.65, 0.75)]
    return max(spots, key=lambda spot: min([38, *(abs(spot - other) for other in taken)]))


def _along(curve: list[complex], share: float) -> complex:
    weights = (math.comb(3, k) * share**k * (1 - share) ** (3 - k) for k in range(4))
    return sum(weight * point for weight, point in zip(weights, curve, strict=True))


def _text(
    text: str,
    at: complex,
    *,
    size: int = 12,
    anchor: str = "middle",
    fill: str = _INK,
    bold: bool = False,
    halo: bool = False,
) -> Element:
    style = {"font_weight": "600"} if bold else {}
    style |= {"stroke": "white", "stroke_width": "5", "paint_order": "stroke"} if halo else {}
    place = {"x": at.real, "y": at.imag + 0.35 * size}
    return element("text", text, **place, font_size=size, text_anchor=anchor, fill=fill, **style)


def _seconds(mean: Any) -> str:
    return f"{mean:,.0f} s" if mean >= 10 else f"{mean:.2g} s"


def _colour(state: int) -> str:
    return COLOURS[state % len(COLOURS)]


def _unit(vector: complex) -> complex:
    return vector / abs(vector)


def _point(at: complex) -> str:
    return f"{at.real:.1f},{at.imag:.1f}"
