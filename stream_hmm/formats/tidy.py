"""What spreadsheets and data frames do to a table's cells, undone."""

import polars as pl

from stream_hmm.formats.cells import Cells, Ledger
from stream_hmm.formats.mapping import USER, FieldMapping

_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "NaN", "nan", "\\N"]
_ROUNDED_ID = r"^\d[.,]\d+[eE]\+\d\d$"
_LIKE_A_FLOAT = r"^[0-9]+[.,][0-9]"
_PROSE = "text"


def tidied(cells: Cells, mapping: FieldMapping, ledger: Ledger, *, padded: bool) -> Cells:
    """Trim the cells, make the words for "missing" null, and refuse ids that lost their digits."""
    frame = pl.DataFrame(cells.columns)
    frame = frame.select(_tidy(name, name in mapping.required, padded) for name in frame.columns)
    cells.columns = frame.to_dict()
    for field in mapping.fields:
        column = cells.columns.get(field.name)
        if column is None or field.name == _PROSE or field.kind not in ("id", "text", "number"):
            continue
        if field.kind == "number":
            if field.name.startswith(f"{USER}."):
                cells.columns[field.name] = _counts(column)
        elif column.str.contains(_LIKE_A_FLOAT).any():
            cells.columns[field.name] = column.str.replace(r"^(\d+)[.,]0$", "$1")
            if field.kind == "id":
                cells = _without_rounded(cells, field.name, ledger)
    return cells


def _counts(column: pl.Series) -> pl.Series:
    """An author's counts are whole, so 1.234 and 1,234 are both over a thousand."""
    grouped = column.str.contains(r"^[1-9]\d{0,2}(?:[.,]\d{3})+$")
    return column.str.replace_all("[.,]", "").zip_with(grouped, column) if grouped.any() else column


def _without_rounded(cells: Cells, name: str, ledger: Ledger) -> Cells:
    rounded = cells.columns[name].str.contains(_ROUNDED_ID).fill_null(False).to_numpy()
    reason = f"{name}: a spreadsheet has rounded this id; export the column as text"
    ledger.rejects += [cells.reject(row, reason) for row in cells.rows[rounded].tolist()]
    return cells.without(rounded)


def _tidy(name: str, required: bool, padded: bool) -> pl.Expr:
    cell = pl.selectors.by_name(name).as_expr()
    if name != _PROSE or padded:
        cell = cell.str.strip_chars()
    missing = cell == "" if required or name == _PROSE else cell.is_in(_MISSING)
    return pl.when(~missing).then(cell).alias(name)
