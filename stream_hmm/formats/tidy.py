"""What spreadsheets and data frames do to a table's cells, undone."""

import polars as pl

from stream_hmm.formats.cells import Cells, Ledger
from stream_hmm.formats.mapping import FieldMapping

_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaN", "nan", "\\N"]
_ROUNDED_ID = r"^\d[.,]\d+[eE]\+\d\d$"
_PROSE = "text"


def tidied(cells: Cells, mapping: FieldMapping, ledger: Ledger, *, padded: bool) -> Cells:
    """Trim the cells, make the words for "missing" null, and refuse ids that lost their digits."""
    tidy = (_tidy(name, name in mapping.required, padded) for name in cells.columns)
    frame = pl.DataFrame(cells.columns).select(tidy)
    cells.columns = frame.to_dict()
    ids = [field.name for field in mapping.fields if field.kind == "id" and field.name in frame]
    for name in ids:
        rounded = cells.columns[name].str.contains(_ROUNDED_ID).fill_null(False).to_numpy()
        reason = f"{name}: a spreadsheet has rounded this id; export the column as text"
        ledger.rejects += [cells.reject(row, reason) for row in cells.rows[rounded].tolist()]
        cells = cells.without(rounded)
    return cells


def _tidy(name: str, required: bool, padded: bool) -> pl.Expr:
    cell = pl.selectors.by_name(name).as_expr()
    if name != _PROSE or padded:
        cell = cell.str.strip_chars()
    missing = cell == "" if required or name == _PROSE else cell.is_in(_MISSING)
    return pl.when(~missing).then(cell).alias(name)
