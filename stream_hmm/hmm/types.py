"""The array types of the library, and the base of its documents."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

ROW_TOLERANCE = 1e-6


def _as_list(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


Vector = Annotated[tuple[float, ...], BeforeValidator(_as_list)]
Matrix = Annotated[tuple[Vector, ...], BeforeValidator(_as_list)]


class Document(BaseModel):
    """An immutable part of a model file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def check_distribution(row: tuple[float, ...], size: int, place: str) -> None:
    """Refuse a row that is not `size` probabilities with a sum of 1."""
    if len(row) != size:
        raise ValueError(f"{place} has {len(row)} entries, not {size}")
    if min(row) < 0:
        raise ValueError(f"{place} has the negative entry {min(row):g}")
    if abs(sum(row) - 1) > ROW_TOLERANCE:
        raise ValueError(f"{place} sums to {sum(row):.7g}, not 1")


def log(probabilities: Any) -> Floats:
    """The logarithm, for arrays in which a zero is expected."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(probabilities), dtype=np.float64)
