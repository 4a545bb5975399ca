"""A study as one HTML page that needs nothing else."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from stream_hmm.stream.report import Cell, Table
from stream_hmm.studies.exhibits import Exhibit, Part, Study
from stream_hmm.studies.markup import element
from stream_hmm.text import format_cell

_MOST_ROWS = 30
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def render(study: Study, folders: Sequence[str], closing: Sequence[str]) -> str:
    """`folders` holds each part's files, and `closing` says what to do with them."""
    style = Element("style")
    style.text = files("stream_hmm.studies").joinpath("page.css").read_text(encoding="utf-8")
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", study.title),
        style,
    )
    body = element("body", element("h1", study.title), *_paragraphs(study.notes))
    body.append(element("section", element("h2", "Findings"), *_findings(study), class_="findings"))
    for part, folder in zip(study.parts, folders, strict=True):
        body.extend(_part(part, folder))
    body.extend([element("h2", "Running the model"), *_paragraphs(closing)])
    return "<!doctype html>\n" + tostring(
        element("html", head, body, lang="en"), "unicode", method="html"
    )


def _paragraphs(sentences: Sequence[str]) -> list[Element]:
    return [element("p", sentence) for sentence in sentences]


def _findings(study: Study) -> Iterator[Element]:
    for part in study.parts:
        if part.name:
            yield element("h3", part.name)
        yield element("ul", *(element("li", finding) for finding in part.findings))


def _part(part: Part, folder: str) -> Iterator[Element]:
    yield element("h2", part.name or "Analysis")
    yield from _paragraphs(part.notes)
    for exhibit, file in zip(part.exhibits, part.file_names(), strict=True):
        if exhibit.table.rows:
            yield from _exhibit(exhibit, f"{folder}{file}.csv")


def _exhibit(exhibit: Exhibit, file: str) -> Iterator[Element]:
    yield element("h3", exhibit.table.title)
    yield from _paragraphs(list(filter(None, [exhibit.method])))
    if exhibit.svg:
        source = "data:image/svg+xml;base64," + b64encode(exhibit.svg.encode()).decode()
        yield element("img", src=source, alt=f"Figure: {exhibit.table.title}")
    yield element("div", _table(exhibit.table), class_="table")
    count = len(exhibit.table.rows)
    shown = f"The first {_MOST_ROWS} of {count:,} rows. " if count > _MOST_ROWS else ""
    yield element("p", shown, element("a", file, href=file), class_="source")


def _table(table: Table) -> Element:
    rows, names = table.rows[:_MOST_ROWS], list(table.rows[0])
    kinds = ["text" if any(isinstance(row[n], str) for row in rows) else "number" for n in names]
    is_matrix = "\\" in names[0]
    head = [element("th", name, class_=kind) for name, kind in zip(names, kinds, strict=True)]
    body = [
        element(
            "tr",
            *(_cell(row[name], kind, is_matrix) for name, kind in zip(names, kinds, strict=True)),
            class_="marked" if row.get("significant") is True or row.get("chosen") is True else "",
        )
        for row in rows
    ]
    return element("table", element("thead", element("tr", *head)), element("tbody", *body))


def _cell(value: Cell, kind: str, shaded: bool) -> Element:
    if shaded and isinstance(value, float):
        shade = f"background: rgba(0, 114, 178, {0.55 * value:.2f})"
        return element(
            "td", f"{value:.2f}", class_=f"{kind} {'faint' * (value < 0.005)}", style=shade
        )
    text = ("no", "yes")[value] if isinstance(value, bool) else format_cell(value)
    return element("td", text, class_=kind)
