import click

from stream_app.settings import KafkaSettings
from whoplays.fields import FIELDS_HELP
from whoplays_tools.options import option, settings_options

_COLOURS = {"ok": "green", "note": "yellow", "fix": "red"}


@click.command("doctor")
@option("--model", help="The model folder to check.")
@option("--fields", help=FIELDS_HELP)
@settings_options(KafkaSettings, "kafka")
def command(model: str | None, fields: str | None, kafka: KafkaSettings) -> None:
    """Check the broker, the Kafka topics, the model and the latest plays. Exits with 1 if something needs fixing."""
    from stream_app.doctor import examine

    findings = examine(kafka, model, fields)
    for verdict, subject, text in findings:
        click.echo(f"{click.style(f'{verdict:<4}', fg=_COLOURS[verdict])}  {subject:<6}  {text}")
    raise SystemExit(int(any(finding.verdict == "fix" for finding in findings)))
