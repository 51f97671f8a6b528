"""Times as people write them, to epoch milliseconds."""

import polars as pl

from whoplays.errors import WhoplaysError
from whoplays.files.settings import MS_PER_UNIT, ReadSettings
from whoplays.files.table import LINE, as_text
from whoplays.plays import EPOCH_SECONDS_BELOW

ORDERS = ("dmy", "mdy", "ymd")
_ISO = ("%+", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = (
    r"(?:t|\b)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?\s*(?:(?<half>[ap])\.?m\.?)?"
    r"\s*(?<utc>z|utc|gmt)?\s*(?:(?<sign>[+-])(?<hours>[01]?\d):?(?<minutes>[0-5]\d)?\b)?(?:\s*\(.*\)|\[.*\])?"
)
_DATE = r"^\W*(?<a>\d{1,4}|[a-z]{3,9})(?<mark>\W+)(?<b>\d\d?|[a-z]{3,9})\W+(?<c>\d{1,4})\W*$"
_FILLER = r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of)\b"
_GROUPED = r"^\d{1,3}(?:[,.'\s]\d{3}){3,}$"
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)t?(\d\d)(\d\d)(\d\d)"
_COMPACT_FROM, _COMPACT_TO = 1970_00_00_000000, 2100_00_00_000000  # as milliseconds, the years 2594 to 2635
_EXCEL_EPOCH_DAY = 25_569


def readings(times: pl.Series, settings: ReadSettings) -> pl.DataFrame:
    """Epoch milliseconds under each of ORDERS, null where the time cannot be read so. Mostly the three are the same."""
    if times.dtype == pl.Date or times.dtype == pl.Datetime:
        return _same(_epoch(times.cast(pl.Datetime("ms")) if times.dtype == pl.Date else times, settings))
    pattern = settings.time_format if "%" in (settings.time_format or "") else None
    if pattern:
        text = as_text(times).str.strip_chars()
        return _same(_epoch(text.str.to_datetime(pattern, time_unit="ms", strict=False), settings))
    if times.dtype == pl.Float32:
        raise WhoplaysError("the times are 32-bit floats, which round them by minutes. Export them as integers.")
    if times.dtype.is_numeric() and not times.cast(pl.Float64).is_between(_COMPACT_FROM, _COMPACT_TO).any():
        return _same(_from_number(times, settings))
    text = as_text(times)
    ms = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    for spelling in (None, *_ISO):
        if _parse(text.drop_nulls().head(20), spelling, settings).count():
            ms = ms.fill_null(_parse(text, spelling, settings))
    odd = (ms.is_null() & text.is_not_null()).arg_true()
    if odd.is_empty():
        return _same(ms)
    others = _from_words(text.gather(odd).str.strip_chars(), settings)
    return pl.DataFrame({order: ms.clone().scatter(odd, others[order]) for order in ORDERS})


def settle_order(rows: pl.DataFrame, written: str, settings: ReadSettings) -> str:
    """The one of ORDERS in which a file's dates are. `rows` are those whose readings differ, as `written`."""
    if settings.date_order != "auto" or rows.is_empty():
        return "dmy" if settings.date_order == "auto" else settings.date_order
    fitting = [order for order in ORDERS if not rows[order].has_nulls()]
    if fitting:
        rows = rows.filter(pl.min_horizontal(fitting) != pl.max_horizontal(fitting))
        if rows.is_empty():
            return fitting[0]
        problem = "can be read in more than one way, and no date in the file settles which"
    else:
        fitting = [order for order in ORDERS if rows[order].count()]
        rows = rows.filter(pl.col(max(fitting, key=lambda order: rows[order].count())).is_null())
        problem = "has its day and month in another order than other dates in the file"
    choices = " or ".join(f"--date-order {order}" for order in fitting)
    raise WhoplaysError(f"line {rows[LINE][0]}: the date {rows[written][0]!r} {problem}. Give {choices}.")


def refuse_disguised_dates(times: pl.Series, lines: pl.Series) -> None:
    """Stop at numbers that pass for epoch times of the 1970s, if they all look like dates written another way."""
    numbers = times.cast(pl.Float64, strict=False) if times.dtype.is_numeric() or times.dtype == pl.String else None
    if numbers is None or not numbers.count():
        return
    at, numbers = numbers.is_not_null().arg_true()[0], numbers.drop_nulls()
    found = None
    if numbers.is_between(32_874, 73_051).all() and (numbers != numbers.floor()).any():  # the years 1990 to 2099
        found = "a spreadsheet's count of days", "excel"
    for pattern, scale in (("%Y%m%d", 1), ("%Y%m%d%H%M", 10_000)):
        in_range = (numbers / scale).is_between(1990_01_01, 2099_12_32).all()
        if in_range and not as_text(numbers).str.to_datetime(pattern, strict=False).has_nulls():
            found = "a date without its dashes", pattern
    if found:
        raise WhoplaysError(
            f"line {lines[at]}: the time {times[at]!r} may be {found[0]}, or an epoch time in the 1970s. "
            f"Give --time-format {found[1]}, or s or ms."
        )


def _same(ms: pl.Series) -> pl.DataFrame:
    return pl.DataFrame(dict.fromkeys(ORDERS, ms))


def _epoch(times: pl.Series, settings: ReadSettings) -> pl.Series:
    if settings.timezone != "UTC" and not getattr(times.dtype, "time_zone", None):
        times = times.dt.replace_time_zone(settings.timezone, ambiguous="earliest", non_existent="null")
    return times.dt.epoch("ms")


def _parse(text: pl.Series, pattern: str | None, settings: ReadSettings) -> pl.Series:
    """By one of the common spellings, which are quick: an ISO pattern or, given None, as a number."""
    if pattern:
        ms = _epoch(text.str.to_datetime(pattern, time_unit="ms", strict=False, cache=False), settings)
        return ms.set(ms < 0, None)  # the parser takes 01-02-03 for a date in the year 1
    numbers = text.cast(pl.Float64, strict=False)
    # 1.7E+12 is what a spreadsheet leaves of a time: days' worth of digits are gone.
    rounded = text.str.contains(r"^\d(\.\d{0,7})?[eE]")
    return _from_number(numbers.set(rounded | numbers.is_between(_COMPACT_FROM, _COMPACT_TO), None), settings)


def _from_number(numbers: pl.Series, settings: ReadSettings) -> pl.Series:
    number, unit = pl.lit(numbers).cast(pl.Float64), settings.time_format
    if unit == "excel":
        clock = ((number - _EXCEL_EPOCH_DAY) * 86_400).round() * 1000  # spreadsheets keep too few digits for more
        return _epoch(pl.select(clock.cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))).to_series(), settings)
    scale = MS_PER_UNIT[unit] if unit else pl.when(number < EPOCH_SECONDS_BELOW).then(1000).otherwise(1)
    return pl.select((number * scale).round().cast(pl.Int64, strict=False)).to_series()


def _from_words(text: pl.Series, settings: ReadSettings) -> pl.DataFrame:
    """Any spelling with a year, a month and a day, and perhaps a clock time and an offset."""
    lower = text.str.to_lowercase().str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6")
    date = lower.str.replace(_CLOCK, " ").str.replace_all(_FILLER, " ").str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1")
    parts = pl.concat(
        [date.str.extract_groups(_DATE).struct.unnest(), lower.str.extract_groups(_CLOCK).struct.unnest()],
        how="horizontal",
    )

    def whole(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    of_half_day = pl.when(whole("hour") <= 12).then(whole("hour") % 12 + 12 * (pl.col("half") == "p"))
    hour = pl.when(pl.col("half").is_null()).then(whole("hour")).otherwise(of_half_day)
    fraction = pl.col("fraction").fill_null("").str.pad_end(3, "0").str.head(3)
    clock = pl.format("{}:{}:{}.{}", hour, whole("minute"), whole("second"), fraction)
    offset = (whole("hours") * 60 + whole("minutes")) * pl.when(pl.col("sign") == "-").then(-60_000).otherwise(60_000)
    zoned = pl.col("utc").is_not_null() | pl.col("sign").is_not_null()

    ungrouped = text.zip_with(~text.str.contains(_GROUPED), text.str.replace_all(r"\D", ""))
    known = _parse(ungrouped.str.replace(",", "."), None, settings)
    result = {}
    for order in ORDERS:
        written = parts.select(pl.format("{} {}", _date(order, settings), clock)).to_series()
        local = written.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="ms", strict=False)
        ms = pl.when(zoned).then(local.dt.epoch("ms") - offset).otherwise(_epoch(local, settings))
        result[order] = known.fill_null(parts.select(ms).to_series())
    return pl.DataFrame(result)


def _date(order: str, settings: ReadSettings) -> pl.Expr:
    """The parts a, b and c as year-month-day, taken in `order` unless their form says otherwise."""

    def taken(order: str) -> pl.Expr:
        year, month, day = (pl.col("abc"[order.index(part)]) for part in "ymd")
        named = month.str.head(3).replace_strict(_MONTHS, range(1, 13), default=None, return_dtype=pl.String)
        implied = pl.when(year < "70").then(pl.lit("20")).otherwise(pl.lit("19"))
        century = pl.when(year.str.len_bytes() == 4).then(pl.lit("")).when(year.str.len_bytes() == 2).then(implied)
        return pl.format("{}{}-{}-{}", century, year, pl.coalesce(named, month), day)

    auto = settings.date_order == "auto"
    month_first, month_second = (pl.col(part).str.contains("^[a-z]") for part in "ab")
    # Nobody writes the month first with dots, nor a short year before the month's name.
    day_first = month_second | (pl.col("mark").str.starts_with(".") & auto)
    return (
        pl.when(month_first)
        .then(taken("mdy"))
        .when(pl.col("a").str.len_bytes() == 4)
        .then(taken("ymd"))
        .when(day_first)
        .then(taken("dmy"))
        .otherwise(taken(order))
    )
