import re
import subprocess
import sys
from pathlib import Path

import msgspec

from stream_app import metrics
from tests.brokers import needs_real_broker
from whoplays.decoding import Decoder
from whoplays.messages import Reject

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@needs_real_broker
def test_the_python_examples_reach_a_worker(deployment):
    kafka = deployment.kafka
    deployment.start().ready()
    names = {"localhost:9092": kafka.broker, "plays": kafka.plays_topic, "user-assignments": kafka.assignments_topic}
    printed = ""
    for example in blocks("messages.md", "python"):
        for shown, used in names.items():
            example = example.replace(f'"{shown}"', f'"{used}"')
        printed += subprocess.run([sys.executable, "-c", example], check=True, text=True, stdout=subprocess.PIPE).stdout
    answers = deployment.answers(2)
    assert answers.keys() == {"e-1", "e-2"}
    assert str(answers["e-1"][0]["recommendations"]) in printed


def test_the_example_of_a_reject_is_one():
    (example,) = blocks("messages.md", "json")
    reject = msgspec.json.decode(example, type=Reject)
    assert Decoder().decode([reject.value.encode()]).rejects == {0: reject.reason}


def test_every_metric_is_documented():
    page = (DOCS / "deploy.md").read_text()
    names = [each.describe()[0].name for name, each in vars(metrics).items() if name.isupper()]
    assert names and [name for name in names if name not in page] == []
