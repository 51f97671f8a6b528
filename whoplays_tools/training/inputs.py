"""Gathers what one round trains on."""

import hashlib
from dataclasses import dataclass

import polars as pl

from batch_trainer.settings import TrainSettings
from whoplays.errors import WhoplaysError
from whoplays.files.catalog import read_catalog
from whoplays.files.plays import read_plays
from whoplays.files.settings import ReadSettings
from whoplays.files.tables import read_table
from whoplays.models import ModelFolder
from whoplays.models.archive import Archive
from whoplays.plays import PLAY_SCHEMA
from whoplays_tools.training.job import Job, tell


@dataclass(frozen=True)
class Inputs:
    plays: pl.DataFrame
    catalog: pl.DataFrame | None
    people: dict[str, int]
    erasures: int  # how much of the ledger the plays obey

    def digest(self, settings: TrainSettings) -> str:
        """The same for the same rows in any order."""
        sums = [int(frame.hash_rows().to_numpy().sum()) for frame in (self.plays, self.catalog) if frame is not None]
        return hashlib.sha256(repr((sums, sorted(self.people.items()), settings)).encode()).hexdigest()[:32]


def gather(job: Job, models: ModelFolder) -> Inputs:
    people = read_people(job.people, job.reading) if job.people else {}
    catalog, plays = read_catalog(job.catalog, job.reading) if job.catalog else None, PLAY_SCHEMA.to_frame()
    if job.history:
        read = read_plays(job.history, job.reading)
        tell(read.report())
        plays, catalog = read.plays, read.catalog if catalog is None else catalog
    if job.kafka.broker or job.archive:
        archived = _archived(job, models)
        # An export and the stream may overlap, and may not agree on event ids.
        fresh = archived.join(plays, ["account_id", "item_id", "timestamp"], "anti", maintain_order="left")
        plays = pl.concat([plays, fresh])
    erased = models.erased()
    left = erased.without(plays)
    if len(left) < len(plays):
        tell(f"Left out {len(plays) - len(left):,} plays of erased accounts.")
    if people and (absent := sorted(people.keys() - set(left["account_id"].unique()))):
        tell(f"{len(absent):,} of the {len(people):,} accounts in {job.people} have no plays, such as {absent[0]!r}.")
    return Inputs(left, catalog, people, len(erased))


def read_people(source: str, reading: ReadSettings) -> dict[str, int]:
    """Each account's number of people. An account whose cell is empty is left for the trainer to count."""
    table = read_table(source, reading, ["account_id", "people"])
    table = table.select(pl.col("account_id", "people").str.strip_chars().replace("", None)).drop_nulls("people")
    if table.is_empty():
        raise WhoplaysError(f"{source} gives no account a number of people. Fill it in, or drop --people.")
    number = pl.col("people").str.replace(",", ".").cast(pl.Float64, strict=False)
    count = pl.when(number >= 1, number == number.floor()).then(number).cast(pl.Int32, strict=False)
    table = table.with_columns(count=count).unique(["account_id", "count"], maintain_order=True)
    for account, written, _ in table.filter(pl.any_horizontal(pl.all().is_null())).head(1).rows():
        whose = f"account {account!r}" if account else "a row with no account_id"
        raise WhoplaysError(f"{source}: {whose} has {written!r} people. Give an account and a whole number from 1.")
    for account in table.filter(pl.col("account_id").is_duplicated())["account_id"].head(1):
        raise WhoplaysError(f"{source}: account {account!r} has two different numbers of people. Keep one.")
    return dict(table.select("account_id", "count").rows())


def _archived(job: Job, models: ModelFolder) -> pl.DataFrame:
    archive = Archive(job.archive or models.archives()[0])
    if job.kafka.broker:
        from whoplays_tools.training.archiving import archive_new_plays

        models.note_archive(archive.store.url)
        try:
            archive_new_plays(job.kafka, job.reading.fields, archive, models)
        except WhoplaysError as error:
            if not job.every:
                raise
            tell(f"Going on with the plays that are archived already. {error}")
    elif archive.contents.read().stamp is None:
        raise WhoplaysError(f"There is no archive in {archive.store.url}. Check --archive, or fill it with --broker.")
    else:
        models.note_archive(archive.store.url)
    plays = archive.read(job.archive_window)
    tell(f"The archive's window holds {len(plays):,} plays.")
    return plays
