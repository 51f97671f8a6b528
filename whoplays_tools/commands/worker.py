import click

from stream_app.settings import KafkaSettings, WorkerSettings
from whoplays.settings import EngineSettings
from whoplays_tools.options import option, settings_options


@click.command("worker")
@option("--model", required=True, help="The model folder, local or s3://. New snapshots are taken up as they appear.")
@settings_options(WorkerSettings, "settings")
@settings_options(KafkaSettings, "kafka")
@settings_options(EngineSettings, "engine")
def command(model: str, settings: WorkerSettings, kafka: KafkaSettings, engine: EngineSettings) -> None:
    """Answer the plays on Kafka. Start more workers to share the load."""
    from stream_app.logs import start_logging
    from stream_app.worker import serve

    start_logging(settings.log_format)
    serve(kafka, settings, model, engine)
