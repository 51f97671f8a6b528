"""Reads a catalog: a row for each item, with its title, vector and metadata."""

import re
from pathlib import Path

import polars as pl

from whoplays.errors import WhoplaysError
from whoplays.fields import parse_fields
from whoplays.files.layouts import METADATA
from whoplays.files.metadata import as_vectors, split_lists
from whoplays.files.rows import checked_ids
from whoplays.files.settings import CATALOG_FIELDS, ReadSettings
from whoplays.files.table import LINE, as_text, find_column, listed
from whoplays.files.tables import read_whole

_VECTOR_PART = re.compile(r"(?:vector|vec|embedding|emb|dim|v)[ _]?(\d+)", re.IGNORECASE)


def read_catalog(source: str | Path, settings: ReadSettings | None = None) -> pl.DataFrame:
    """`item_id`, perhaps `title` and `vector` (Array of Float32), and the other columns as String or List(String)."""
    settings = settings or ReadSettings()
    mapping = parse_fields(settings.catalog_fields, CATALOG_FIELDS)
    names = {
        "item_id": ["item_id", parse_fields(settings.fields).get("item_id", "item_id"), "article_id"],
        "title": ["title"],
        "vector": ["vector", "embedding"],
    } | {field: [name] for field, name in mapping.items()}
    expected = [name for choices in names.values() for name in choices]
    parts = read_whole(source, settings, expected, lambda rows: _items(rows, names, required={"item_id", *mapping}))
    if not parts:
        return pl.DataFrame(schema={"item_id": pl.String})
    if len(widths := {part["vector"].dtype for part in parts if "vector" in part.columns}) > 1:
        raise WhoplaysError(f"{source}: the files have vectors of {len(widths)} different lengths. Give them one.")
    return _merge_repeats(split_lists(pl.concat(parts, how="diagonal")), source)


def _items(rows: pl.DataFrame, names: dict[str, list[str]], required: set[str]) -> pl.DataFrame:
    lines, rows = rows[LINE], rows.drop(LINE)
    found = {field: column for field in names if (column := find_column(rows.columns, *names[field]))}
    for field in sorted(required - set(found)):
        raise WhoplaysError(
            f"there is no column {names[field][0]!r}, only {listed(rows.columns)}. "
            f"Name the right one with --catalog-fields {field}=NAME."
        )
    ids, faults = checked_ids(rows[found["item_id"]].alias("item_id"), required=True)
    for cause, fault in faults.items():
        if fault.any():
            raise WhoplaysError(f"line {lines.filter(fault)[0]}: {cause}. Mend or remove the row.")

    columns = [ids, as_text(rows[found["title"]]).alias("title")] if "title" in found else [ids]
    others = rows.drop(found.values())
    parts = {int(match[1]): name for name in others.columns if (match := _VECTOR_PART.fullmatch(name))}
    vectors = None
    if "vector" in found:
        vectors = as_vectors(rows[found["vector"]], lines)
    elif len(parts) > 1:
        numbers = pl.concat_list(pl.col(parts[at] for at in sorted(parts)).cast(pl.String).str.replace(",", "."))
        vectors = as_vectors(others.select(numbers.list.drop_nulls()).to_series(), lines)
        others = others.drop(parts.values())
    others = others.drop(CATALOG_FIELDS, strict=False)  # the mapping has put other columns in their place
    usual = {column: name for name in METADATA if name != "title" and (column := find_column(others.columns, name))}
    columns += [as_text(column) for column in others.rename(usual) if column.count()]
    return pl.DataFrame(columns if vectors is None else [*columns, vectors])


def _merge_repeats(catalog: pl.DataFrame, source: str | Path) -> pl.DataFrame:
    """An item on several rows, say one for each genre, gets its first title and all of its metadata."""
    if not catalog["item_id"].is_duplicated().any():
        return catalog
    merged = []
    items = catalog.group_by("item_id", maintain_order=True)
    for name, kind in catalog.drop("item_id").schema.items():
        values = pl.col(name).explode() if kind == pl.List else pl.col(name)
        column = items.agg(values.drop_nulls().unique(maintain_order=True))
        several = column.filter(pl.col(name).list.len() > 1)
        if name == "vector" and len(several):
            raise WhoplaysError(f"{source}: the item {several['item_id'][0]!r} has two different vectors. Keep one.")
        is_list = name != "title" and (kind == pl.List or len(several))
        merged.append(column[name] if is_list else column[name].list.first())
    return pl.DataFrame([catalog["item_id"].unique(maintain_order=True), *merged])
