"""Any monitor's model as hidden Markov models by name, and those as tables."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from stream_hmm.config.loading import load_config
from stream_hmm.config.monitors import load_any_model, load_model
from stream_hmm.custom.model import CustomModel
from stream_hmm.hmm import HMM
from stream_hmm.hmm.model import VALUE
from stream_hmm.hmm.types import Matrix
from stream_hmm.rumours.model import RumourModel
from stream_hmm.search.chain import expected_waits
from stream_hmm.search.model import SearchModel
from stream_hmm.stored import ModelFile
from stream_hmm.stream.report import Cell, Report, Table

_WIDEST_HEADER = 50


def find_model(name: str) -> tuple[ModelFile, list[Path | None]]:
    """The model of a monitor or in a model file, and the files that it came from."""
    if name not in ("rumours", "search") and Path(name).suffix.lower() != ".toml":
        return load_any_model(Path(name)), [Path(name)]
    config = load_config(name)
    return load_model(config), [config.file, config.model]


def hmms_of(model: ModelFile) -> dict[str, HMM]:
    """By the class that each stands for. A model without classes has one, with an empty name."""
    if isinstance(model, CustomModel):
        return model.hmms
    if isinstance(model, SearchModel):
        return {"": model.hmm}
    assert isinstance(model, RumourModel)
    hmms: dict[str, HMM] = {}
    for name, classifier in zip(_classes(model), model.classifiers, strict=False):
        hmms |= {name: classifier.filter.positive, f"not {name}": classifier.filter.negative}
    return hmms


def _classes(model: RumourModel) -> tuple[str, ...]:
    return ("rumour", *(model.veracity.classes if model.veracity else ()))


def describe(model: ModelFile, *, brief: bool = False) -> Report:
    """What `inspect` prints."""
    tables = dict(_overview(model))
    for name, hmm in hmms_of(model).items():
        for key, table in hmm_tables(hmm, brief=brief).items():
            title = f"{table.title}: {name}" if name else table.title
            tables[f"{name}.{key}" if name else key] = Table(title, table.rows)
    notes = [f"A {model.monitor} model with the fingerprint {model.fingerprint}."]
    return Report(tables, [*notes, *filter(None, [getattr(model, "credit", "")])])


def _overview(model: ModelFile) -> Iterator[tuple[str, Table]]:
    rows: list[dict[str, Cell]]
    if isinstance(model, SearchModel):
        rows = [{"from": name, "mean_s": s} for name, s in expected_waits(model).items()]
        yield "waits", Table("Expected time to the next mark", rows)
        rows = [
            {"phase": phase, "action": action, "family": duration.family, "mean_s": duration.mean}
            for phase, each in model.unread_durations.items()
            for action, duration in each.items()
        ]
        if rows:
            yield "durations", Table("Durations that the filter does not read", rows)
    elif isinstance(model, RumourModel):
        rows = [
            dict[str, Cell](
                [("class", name), ("prior", each.filter.prior), *each.filter.weights.items()]
            )
            for name, each in zip(_classes(model), model.classifiers, strict=False)
        ]
        yield "weights", Table("Weight of each kind of evidence", rows)
    elif isinstance(model, CustomModel) and model.classes:
        rows = [{"class": name, "share": each.share} for name, each in model.classes.items()]
        yield "classes", Table("Classes", rows)


def hmm_tables(hmm: HMM, *, brief: bool = False) -> dict[str, Table]:
    """`brief` suits a terminal: fewer digits, and numbers for states whose names are too wide."""
    symbolic = next(iter(hmm.channels.values()))
    origins = targets = hmm.states
    if brief and sum(map(len, targets)) > _WIDEST_HEADER:
        targets = tuple(str(number + 1) for number in range(hmm.n_states))
        origins = tuple(map("{}. {}".format, targets, origins))
    digits = 3 if brief else 6
    emissions = _matrix("state \\ symbol", origins, symbolic.symbols, symbolic.weights, digits)
    moves = _matrix(
        "from \\ to", ("(start)", *origins), targets, (hmm.start, *hmm.transition), digits
    )
    tables = {
        "emissions": Table("Emissions", emissions),
        "transitions": Table("Transitions", moves),
    }
    if densities := list(_densities(hmm)):
        tables["densities"] = Table("Durations in seconds, and other numbers", densities)
    return tables


def _matrix(
    corner: str, rows: Sequence[str], columns: Sequence[str], values: Matrix, digits: int
) -> list[dict[str, Cell]]:
    return [
        {corner: name, **{c: round(p, digits) for c, p in zip(columns, row, strict=True)}}
        for name, row in zip(rows, values, strict=True)
    ]


def _densities(hmm: HMM) -> Iterator[dict[str, Cell]]:
    for state, name in enumerate(hmm.states):
        for field, channel in hmm.channels.items():
            for symbol, weight in zip(channel.symbols, channel.weights[state], strict=True):
                # Below this, a density rests on the prior and not on the data.
                if symbol in channel.densities and weight >= 0.0005:
                    density = channel.densities[symbol][state]
                    numbers = {k: v for k, v in dict(density).items() if isinstance(v, float)}
                    yield {
                        "state": name,
                        "of": field if symbol == VALUE else symbol,
                        "family": density.family,
                        "mean": float(density.mean),  # type: ignore[arg-type]
                        "parameters": ", ".join(
                            f"{k} {round(v, 6):.4g}" for k, v in numbers.items()
                        ),
                    }
