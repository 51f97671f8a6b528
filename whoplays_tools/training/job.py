"""Everything that `whoplays train` was told. Light to import."""

from dataclasses import dataclass

import click

from batch_trainer.settings import TrainSettings
from stream_app.settings import KafkaSettings
from whoplays.files.settings import ReadSettings


@dataclass(frozen=True)
class Job:
    history: tuple[str, ...]
    model: str
    catalog: str | None
    labels: str | None
    people: str | None
    archive: str | None
    archive_window: float
    every: float | None
    min_gap: float
    keep: int
    force: bool
    scheduler: str | None
    settings: TrainSettings
    reading: ReadSettings
    kafka: KafkaSettings


def tell(message: str) -> None:
    click.echo(message, err=True)
