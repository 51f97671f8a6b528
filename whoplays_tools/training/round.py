"""One round: gather the plays, train, compare with the current snapshot, publish."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TimeElapsedColumn

from batch_trainer import pipeline
from batch_trainer.cluster import on_cluster
from batch_trainer.comparison import compare
from batch_trainer.spread import on_processes
from whoplays.errors import WhoplaysError
from whoplays.files.tables import write_table
from whoplays.models import ModelFolder, Overtaken
from whoplays.models.index import Index
from whoplays.models.scrubbing import scrub
from whoplays.snapshot import BadSnapshot, Snapshot
from whoplays_tools.training.inputs import gather
from whoplays_tools.training.job import Job, tell


class NoPlays(WhoplaysError):
    """A scheduled trainer waits for some."""


def run_round(job: Job) -> None:
    models = ModelFolder(job.model)
    _scrub(models)  # first, so that it is done even if this round publishes nothing
    with on_cluster(job.scheduler) if job.scheduler else nullcontext(on_processes) as spread:
        inputs = gather(job, models)
        if inputs.plays.is_empty():
            raise NoPlays("There are no plays to train on.")
        seen, digest = models.index.read(), inputs.digest(job.settings)
        if reason := _reason_to_wait(job, seen.content, digest):
            if not job.every:
                raise WhoplaysError(reason)
            return tell(reason)
        previous, newer = _ancestors(models, seen.content)
        with _progress() as progress:
            training = pipeline.train(
                inputs.plays,
                inputs.catalog,
                job.settings,
                previous,
                people=inputs.people,
                kept=newer,
                spread=spread,
                progress=progress,
            )
    if previous and not job.force:
        _refuse_if_worse(previous, training.snapshot)
    models.publish(training.snapshot, seen, job.keep, digest, inputs.erasures)
    with suppress(Overtaken):  # then the next round does it
        _scrub(models)
    click.echo(_summary(training.snapshot, models))
    if job.labels:
        write_table(training.labels, job.labels)
        click.echo(f"Wrote the labels to {job.labels}.")


def _scrub(models: ModelFolder) -> None:
    if replaced := scrub(models):
        tell(f"Cut erased accounts out of the kept snapshots {', '.join(replaced)}.")


def _reason_to_wait(job: Job, index: Index, digest: str) -> str | None:
    if job.every and time.time() < index.held_until:
        until = datetime.fromtimestamp(index.held_until, UTC)
        return f"Not training: a roll-back holds until {until:%Y-%m-%d %H:%M} UTC. A `train` without --every ends it."
    if job.every and index.current and index.kept[index.place].inputs == digest:
        return f"Not training: nothing has changed since snapshot {index.current}."
    for entry in index.kept:
        if entry.rolled_back and entry.inputs == digest and (job.every or not job.force):
            return (
                f"Not training: the same plays and settings gave snapshot {entry.version}, which was rolled back. "
                "Change them, or train once with --force."
            )
    return None


def _ancestors(models: ModelFolder, index: Index) -> tuple[Snapshot | None, list[Snapshot]]:
    """The snapshot that workers serve from, and those after it, whose ids have been seen too."""

    def intact(versions: list[str]) -> Iterator[Snapshot]:
        for version in versions:
            try:
                yield models.load(version)
            except BadSnapshot as error:
                tell(f"Passing over a snapshot. {error}")

    after = index.place + 1
    return next(intact(index.versions[:after][::-1]), None), list(intact(index.versions[after:]))


def _refuse_if_worse(current: Snapshot, new: Snapshot) -> None:
    for trial in compare(current, new):
        if trial.much_worse:
            raise WhoplaysError(
                f"Not published: the new snapshot is much worse than {current.version}. {trial} Check the history, "
                "the catalog and the settings, or publish it anyway with --force."
            )
        tell(str(trial))


@contextmanager
def _progress() -> Iterator[pipeline.Progress]:
    """A bar on a terminal, and a line for each stage in a log."""
    console, stages = Console(stderr=True), set()
    columns = ("{task.description:<14}", BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True) if console.is_terminal else nullcontext() as bar:
        task = bar.add_task("", total=len(pipeline.STAGES)) if bar else None

        def report(stage: str, done: float) -> None:
            if bar and task is not None:
                bar.update(task, description=stage, completed=pipeline.STAGES.index(stage) + done)
            elif stage not in stages:
                stages.add(stage)
                tell(f"Training: {stage}")

        yield report


def _summary(snapshot: Snapshot, models: ModelFolder) -> str:
    lines = [f"Published snapshot {snapshot.version} in {models.store.url}."]
    for name, value in snapshot.manifest["summary"].items():
        shown = f"{value:,}" if isinstance(value, int | float) else value or "nothing"
        lines.append(f"  {name.replace('_', ' '):<30}{shown:>12}")
    return "\n".join(lines)
