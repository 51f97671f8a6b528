"""Lists and vectors that were written as text."""

import ast
import json

import polars as pl

from whoplays.errors import WhoplaysError
from whoplays.files.table import as_text

# `Rock|Pop` is a list where that is the column's habit, and not where one name in thousands has a bar.
_BARRED_SHARE = 0.02


def split_lists(catalog: pl.DataFrame) -> pl.DataFrame:
    """The catalog with each column of metadata as String or, if any of its cells is a list, List(String)."""
    metadata = catalog.drop("item_id", "title", "vector", strict=False)
    return catalog.with_columns(_split(as_text(column)) for column in metadata)


def _split(text: pl.Series) -> pl.Series:
    cells = text.filter(text.str.contains(r"(?s)^\[.*\]$")).unique()
    lists = {cell: values for cell in cells if (values := _list_in(cell)) is not None}
    if lists:
        kind = pl.List(pl.String)
        parsed = pl.DataFrame({"cell": list(lists), "values": pl.Series(list(lists.values()), dtype=kind)})
        rows = text.to_frame("cell").join(parsed, on="cell", how="left", maintain_order="left")
        single = pl.when(pl.col("cell").is_not_null()).then(pl.concat_list("cell"))
        return rows.select(pl.coalesce("values", single).alias(text.name)).to_series()
    if text.str.contains("|", literal=True).sum() > _BARRED_SHARE * text.count():
        return text.str.split("|").list.eval(pl.element().str.strip_chars().replace("", None).drop_nulls())
    return text


def _list_in(cell: str) -> list[str] | None:
    """A list as JSON or as Python prints it; None for other text in brackets, such as `[untitled]`."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return [str(value) for value in parse(cell) if value not in (None, "")]
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
    return None


def as_vectors(column: pl.Series, lines: pl.Series) -> pl.Series | None:
    """Array(Float32), null for an item that has none; None if no item has one."""
    if not column.dtype.is_nested():
        text = as_text(column).str.replace_all(r"[\[\](){},;|\s]+", " ").str.strip_chars()
        column = text.replace("", None).str.split(" ")
    vectors = column.cast(pl.List(pl.Float32), strict=False)
    vectors = pl.select(pl.when(vectors.list.len() > 0).then(vectors)).to_series()
    if not vectors.count():
        return None
    lengths = vectors.list.len()
    width = int(lengths.drop_nulls().mode().sort()[-1])
    if (wrong := (lengths != width).arg_true()).len():
        raise WhoplaysError(
            f"line {lines[wrong[0]]}: the vector has {lengths[wrong[0]]} numbers and most have {width}. "
            "Give every vector the same length."
        )
    finite = vectors.list.eval(pl.element().is_finite().fill_null(False)).list.all()
    if (wrong := (~finite).arg_true()).len():
        raise WhoplaysError(f"line {lines[wrong[0]]}: the vector holds something other than a finite number. Mend it.")
    return vectors.list.to_array(width).alias("vector")
