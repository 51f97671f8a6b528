"""Publishing, pruning, rolling back and withdrawing, on a disk and on S3."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from whoplays.errors import WhoplaysError
from whoplays.models import ModelFolder, Overtaken
from whoplays.models.store import check_writable


def test_pruning_spares_a_mapped_snapshot_and_empties_the_cache(url, another, tmp_path):
    models, snapshots = ModelFolder(url), [another() for _ in range(5)]
    check_writable(models.store)
    models.store.write("snapshots/holiday/photo", b"not ours")
    mapped = []
    for snapshot in snapshots:
        models.publish(snapshot, keep=3)
        mapped.append(ModelFolder(url).load())
    assert models.versions() == [snapshot.version for snapshot in snapshots[2:]]
    assert set(models.store.names("snapshots")) == {*models.versions(), "holiday"}
    assert np.array_equal(mapped[0].past.item, snapshots[0].past.item)
    assert len(list(tmp_path.glob("cache/*/*"))) == (2 if url.startswith("s3") else 0)
    with pytest.raises(WhoplaysError, match="keeps no snapshot"):
        models.load(snapshots[0].version)


def test_of_trainers_that_began_together_one_publishes(url, another):
    models = ModelFolder(url)

    def publishes(seen):
        try:
            ModelFolder(url).publish(snapshot := another(), seen)
        except Overtaken:
            return None
        return snapshot.version

    for _ in range(2):
        with ThreadPoolExecutor(3) as pool:
            (winner,) = filter(None, pool.map(publishes, [models.index.read()] * 3))
        assert models.load().version == winner
    models.publish(another())
    assert set(models.store.names("snapshots")) == set(models.versions())


def test_a_rival_that_is_still_writing_does_not_fail_the_winner(tmp_path, another, monkeypatch):
    models, rmdir = ModelFolder(tmp_path), os.rmdir
    rival = f"snapshots/{another().version}"
    models.store.write(f"{rival}/first.npy", b"written")

    def written_meanwhile(*arguments, **options):
        models.store.write(f"{rival}/second.npy", b"written")
        rmdir(*arguments, **options)

    with monkeypatch.context() as patched:
        patched.setattr(os, "rmdir", written_meanwhile)
        models.publish(winner := another())
    assert models.load().version == winner.version and models.store.names(rival) == ["second.npy"]
    models.publish(another())
    assert set(models.store.names("snapshots")) == set(models.versions())


def test_a_trainer_killed_while_publishing_leaves_nothing_in_the_way(tmp_path, another):
    models = ModelFolder(tmp_path)
    models.publish(first := another())
    script = f"""
import os, dataclasses, whoplays.models as m
models = m.ModelFolder({str(tmp_path)!r})
models.store.write = lambda *_: os.kill(os.getpid(), 9)
old = models.load()
models.publish(dataclasses.replace(old, manifest=old.manifest | dict(version=old.version + "0")))
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert len(models.store.names("snapshots")) == 2 and models.load().version == first.version
    models.publish(second := another())
    assert set(models.store.names("snapshots")) == {first.version, second.version}


def test_rolling_back_passes_over_what_was_rolled_back_before(url, another, whoplays):
    models, (first, second, third) = ModelFolder(url), [another() for _ in range(3)]
    models.publish(first)
    models.publish(second)
    assert first.version in whoplays("rollback", "--model", url)
    assert "No snapshot from before" in whoplays("rollback", "--model", url, status=1)
    models.publish(third)
    whoplays("rollback", "--model", url)
    assert whoplays("rollback", "--model", url, "--list").splitlines() == [
        f"{first.version}  current",
        f"{second.version}  rolled back",
        f"{third.version}  rolled back",
    ]
    models.store.write(f"snapshots/{second.version}/past.item.npy", b"cut short")
    assert "damaged" in whoplays("rollback", second.version, "--model", url, status=1)
    whoplays("rollback", third.version, "--model", url)
    assert models.current() == third.version


def test_withdrawals_are_versioned_and_none_is_lost_in_a_race(url, another, whoplays):
    models = ModelFolder(url)
    models.publish(another())
    assert "spelling: trak-2" in whoplays("withdraw", "track-1", "trak-2", "--model", url)
    whoplays("withdraw", "trak-2", "--undo", "--model", url)
    assert whoplays("withdraw", "--list", "--model", url) == "track-1\n"
    assert [models.withdrawn(version) for version in range(3)] == [[], ["track-1", "trak-2"], ["track-1"]]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda item: ModelFolder(url).withdraw([item]), "abcdefghijkl"))
    assert models.withdrawn() == [*"abcdefghijkl", "track-1"]


@pytest.mark.parametrize("command", [("erase", "a"), ("withdraw", "a"), ("rollback",)])
def test_a_mistyped_model_folder_is_not_a_success(command, tmp_path, whoplays):
    assert "There is no model" in whoplays(*command, "--model", tmp_path / "typo", status=1)
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize(("content", "advice"), [(b'{"format": 2}', "Upgrade"), (b'{"form', "damaged")])
def test_an_unreadable_ledger_is_never_taken_for_an_empty_one(tmp_path, content, advice):
    (tmp_path / "erased.json").write_bytes(content)
    with pytest.raises(WhoplaysError, match=advice):
        ModelFolder(tmp_path).erased()


def test_a_missing_s3fs_is_named():
    script = "import sys; sys.modules['s3fs'] = None; from whoplays_tools.cli import main; main()"
    command = [sys.executable, "-c", script, "rollback", "--model", "s3://bucket/model"]
    isolated = {"AWS_ENDPOINT_URL": "http://127.0.0.1:0", "AWS_EC2_METADATA_DISABLED": "true"}
    assert "whoplays[s3]" in subprocess.run(command, capture_output=True, text=True, env=isolated).stderr
