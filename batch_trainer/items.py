"""Every item of the catalog or the history, numbered, with its metadata and its group."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from whoplays.compiled import Array
from whoplays.errors import WhoplaysError
from whoplays.files.table import as_text
from whoplays.ragged import changes

MAKERS = ("artist", "author", "creator", "channel", "show", "series")
GROUP_SAMPLE = 200_000  # plays on which the metadata columns are compared


@dataclass(frozen=True)
class ItemTable:
    """Items are numbered group by group, the most played first, so a group is a range of rows."""

    ids: pl.Series
    titles: pl.Series
    plays: Array
    group: Array  # the artist, category or the like; an item with none is a group of its own
    group_names: pl.Series
    group_column: str | None
    group_value: Array  # each group's row of `values`, or -1
    metadata: sparse.csr_array  # items by values, such as "artist: Nina Simone"
    values: pl.DataFrame  # column, value
    content: Array | None  # the catalog's vectors; NaN where an item has none

    def __len__(self) -> int:
        return len(self.ids)


def item_table(plays: pl.DataFrame, catalog: pl.DataFrame | None, group_by: str | None) -> ItemTable:
    counts = plays.group_by("item_id").len("_plays")
    if catalog is None or catalog.is_empty():
        catalog, group_by = counts.select("item_id"), None
    if "item_id" not in catalog:
        raise WhoplaysError(f"The catalog has no column item_id, only {', '.join(catalog.columns)}.")
    catalog = catalog.with_columns(as_text(catalog["item_id"])).drop_nulls("item_id").unique("item_id", keep="last")
    columns = [name for name in catalog.columns if name not in ("item_id", "title", "vector")]
    if group_by is not None and group_by not in columns:
        raise WhoplaysError(
            f"--group-by is {group_by!r}, but the catalog's metadata is: {', '.join(columns) or 'none'}."
        )
    table = catalog.join(counts, "item_id", how="full", coalesce=True).with_columns(
        pl.col("_plays").fill_null(0), *(_as_list(name, catalog.schema[name]) for name in columns)
    )
    group_by = group_by or _most_personal(plays, table, columns)
    table = table.with_columns(_group=pl.col(group_by).list.first() if group_by else pl.lit(None, pl.String)).sort(
        "_group", "_plays", "item_id", descending=[False, True, False], nulls_last=True
    )
    opens = changes(table["_group"].rle_id().to_numpy()) | table["_group"].is_null().to_numpy()
    metadata, values = _metadata(table, columns)
    named = values.with_row_index().filter(pl.col("column") == (group_by or ""))
    return ItemTable(
        ids=table["item_id"],
        titles=table["title"].cast(pl.String) if "title" in table else pl.repeat("", len(table), eager=True),
        plays=table["_plays"].to_numpy().astype(np.float32),
        group=np.cumsum(opens, dtype=np.int32) - 1,
        group_names=table["_group"].filter(opens),
        group_column=group_by,
        group_value=rows_of(table["_group"].filter(opens), named["value"], named["index"]),
        metadata=metadata,
        values=values,
        content=_content(table["vector"]) if "vector" in table else None,
    )


def rows_of(texts: pl.Series, known: pl.Series, rows: pl.Series | None = None) -> Array:
    """Each text's place in `known`, or the entry of `rows` at that place; -1 if it is not there."""
    rows = pl.int_range(len(known), eager=True) if rows is None else rows
    return texts.replace_strict(known, rows.cast(pl.Int32), default=-1, return_dtype=pl.Int32).fill_null(-1).to_numpy()


def _as_list(name: str, kind: pl.DataType) -> pl.Expr:
    column = pl.col(name) if kind.is_nested() else pl.concat_list(name)
    return column.cast(pl.List(pl.String)).list.filter(pl.element() != "")


def _most_personal(plays: pl.DataFrame, table: pl.DataFrame, columns: list[str]) -> str | None:
    """The column that names who made the item, or else the one whose values an account repeats most beyond chance.

    Each column is scored by the log-likelihood ratio of a play's value under its account's other sittings
    against everyone's: a genre says too little, and a value that each item has alone seldom comes again.
    """
    makers = [name for name in MAKERS if name in columns and table[name].list.len().sum() > len(table) / 2]
    if makers or len(columns) < 2:
        return next(iter(makers or columns), None)
    sample = plays.select("account_id", "item_id", "timestamp").bottom_k(
        GROUP_SAMPLE, by=["account_id", "timestamp", "item_id"]
    )
    sample = sample.join(table.select("item_id", pl.col(columns).list.first()), "item_id")
    sitting = [pl.col("account_id"), pl.col("timestamp").dt.truncate("6h")]

    def gain(name: str) -> float:
        own = (pl.len().over("account_id", name) - pl.len().over(*sitting, name)) / pl.len().over("account_id")
        everyone = pl.len().over(name) / pl.len()
        return round(sample.drop_nulls(name).select((0.3 + 0.7 * own / everyone).log().sum()).item(), 3)

    return max(columns, key=gain)


def _metadata(table: pl.DataFrame, columns: list[str]) -> tuple[sparse.csr_array, pl.DataFrame]:
    schema = {"item": pl.UInt32, "column": pl.String, "value": pl.String}
    parts = [table.select(item=pl.row_index(), column=pl.lit(name), value=name).explode("value") for name in columns]
    pairs = pl.concat([pl.DataFrame(schema=schema), *parts]).drop_nulls().unique().sort("column", "value", "item")
    node = pairs.select(pl.struct("column", "value").rle_id()).to_series().to_numpy()
    values = pairs.select("column", "value").filter(changes(node))
    links = (np.ones(len(pairs), np.float32), (pairs["item"].to_numpy().astype(np.int32), node.astype(np.int32)))
    return sparse.csr_array(links, shape=(len(table), len(values))), values


def _content(vectors: pl.Series) -> Array | None:
    given = vectors.drop_nulls()
    if given.is_empty():
        return None
    content = np.full((len(vectors), len(given[0])), np.nan, np.float32)
    content[vectors.is_not_null().to_numpy()] = given.cast(pl.Array(pl.Float32, content.shape[1])).to_numpy()
    return content
