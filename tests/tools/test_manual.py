"""The manual's examples. Those of messages.md in Python run in tests/stream, beside a worker."""

import re
import shlex
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from tests.conftest import ROOT
from whoplays_tools.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLES = {"history.parquet", "plays.parquet", "catalog.parquet"}
NEEDS_A_SERVICE = {"--broker", "--scheduler", "dashboard", "demo"}  # their own tests start one


def blocks(page, languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = "\n".join(blocks(page, "sh|text")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("whoplays ")]


def parse(command, words):
    while isinstance(command, click.Group):
        command, words = command.get_command(click.Context(command), words[0]), words[1:]
    return command.make_context(command.name, words).params


def can_run(words):
    given = parse(main, words)
    inputs = [given.get(name) or () for name in ("history", "plays", "catalog", "log")]
    files = {str(file) for each in inputs for file in (each if isinstance(each, tuple) else [each])}
    return files <= SAMPLES and not NEEDS_A_SERVICE & set(words) and not given.get("fields") and not given.get("full")


@pytest.mark.timeout(900)
def test_every_command_parses_and_those_on_the_sample_files_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WHOPLAYS_SEEDS", "1")
    ran = set()
    for words in filter(can_run, (words for page in PAGES for words in commands(page))):
        if words[0] == "rollback":
            CliRunner().invoke(main, ["train", "history.parquet", "--model", "model", "--seed", "9", "--force"])
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == 0, (words, result.output)
        ran.add(words[0])
    assert ran >= {"invent", "train", "accounts", "replay", "rollback", "erase", "withdraw"}


def test_the_python_examples_run(tmp_path):
    assert CliRunner().invoke(main, ["invent", "--out", str(tmp_path)]).exit_code == 0
    script = f"import os; os.chdir({str(tmp_path)!r})\n" + "\n".join(blocks(ROOT / "docs/python.md", "python"))
    printed = subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path[0] = {str(ROOT)!r}\n{script}"], check=True, stdout=subprocess.PIPE
    )
    assert re.search(rb"^(p\d|None) [\d.]+ \['track-", printed.stdout, re.M)


def test_links_lead_somewhere_and_every_command_is_in_the_reference():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    reference = (ROOT / "docs/reference.md").read_text()
    assert [name for name in main.list_commands(None) if f"`{name}`" not in reference] == []
