"""`whoplays train`: from plays to a published snapshot."""

from typing import Any

import click

from batch_trainer.settings import TrainSettings
from stream_app.settings import KafkaSettings
from whoplays.errors import WhoplaysError
from whoplays.files.settings import ReadSettings
from whoplays_tools.durations import Duration
from whoplays_tools.options import option, settings_options
from whoplays_tools.training.job import Job


@click.command("train")
@click.argument("history", nargs=-1)
@option("--model", required=True, help="The model folder: a path, or s3://BUCKET/PREFIX.")
@option("--catalog", metavar="FILE", help="A table of items and their metadata.")
@option("--labels", metavar="FILE", help="Write each play's session and person to this file.")
@option("--people", metavar="FILE", help="A table of account_id and people, for accounts whose number is known.")
@option("--archive", help="Where plays from --broker are kept: a path, or s3://.  [default: MODEL/archive]")
@option("--archive-window", type=Duration(), default="90d", help="Train on this much of the archive.")
@option("--every", type=Duration(), help="Keep running, and train this often, such as 1h.")
@option("--min-gap", type=Duration(), default="10m", help="The rest before a round that drift or a failure calls for.")
@option("--keep", type=click.IntRange(2), default=5, help="Snapshots to keep for rolling back.")
@option("--force", is_flag=True, help="Publish even if the snapshot is much worse, or repeats one rolled back.")
@option("--scheduler", metavar="ADDRESS", help="Work on accounts on this Dask cluster, such as tcp://HOST:8786.")
@settings_options(TrainSettings, "settings")
@settings_options(ReadSettings, "reading")
@settings_options(KafkaSettings, "kafka")
def command(**given: Any) -> None:
    """Find the people in past plays, and publish a snapshot.

    HISTORY is files, folders or globs of plays. With --broker, the plays on Kafka are archived and used too.
    """
    job = Job(**given)
    _check(job)
    if job.every:
        from whoplays_tools.training.schedule import repeat

        repeat(job, job.every)
    else:
        from whoplays_tools.training.round import run_round

        run_round(job)


def _check(job: Job) -> None:
    """Refuse now what no round could get past."""
    from pathlib import Path

    from batch_trainer.cluster import require_dask
    from whoplays.files.tables import check_output
    from whoplays.models.store import check_writable, open_store

    if not (job.history or job.kafka.broker or job.archive):
        raise WhoplaysError("Say what to train on: HISTORY files, --broker HOST:PORT, or both.")
    if job.kafka.broker:
        _ = job.kafka.servers
    if job.scheduler:
        require_dask()
    if job.labels:
        check_output(job.labels)
        read = {Path(name).expanduser().resolve() for name in (*job.history, job.catalog, job.people) if name}
        if Path(job.labels).expanduser().resolve() in read:
            raise WhoplaysError(f"--labels would overwrite {job.labels}, which is an input. Name another file.")
    check_writable(open_store(job.model))
    if job.archive and job.kafka.broker:
        check_writable(open_store(job.archive))
