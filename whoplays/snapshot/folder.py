"""A snapshot on disk: one .npy file for each array, and a manifest with their checksums."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from whoplays.compiled import Array
from whoplays.errors import WhoplaysError

FORMAT = 1
MANIFEST = "manifest.json"


class BadSnapshot(WhoplaysError):
    """The folder is not a whole snapshot that this release can read."""


def write(folder: Path, manifest: Mapping[str, Any], arrays: Mapping[str, Array], files: Mapping[str, Array]) -> None:
    """The manifest goes last, so a folder that has one was written to the end."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array, allow_pickle=False)
    for name, content in files.items():
        (folder / name).write_bytes(content.data)
    checksums = {name: _checksum(folder / name) for name in [*(f"{name}.npy" for name in arrays), *files]}
    body = {**manifest, "format": FORMAT, "files": checksums}
    (folder / MANIFEST).write_text(json.dumps({**body, "checksum": _seal(body)}, indent=1))


def read(folder: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """The manifest, and every file mapped into memory under its name less `.npy`."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] != FORMAT:
            raise BadSnapshot(f"{folder} has snapshot format {manifest['format']}, not {FORMAT}. Upgrade whoplays.")
        if manifest.pop("checksum") != _seal(manifest):
            raise ValueError(f"{MANIFEST} does not match its checksum")
        arrays = {}
        for name, checksum in manifest.pop("files").items():
            path = folder / name
            if _checksum(path) != checksum:
                raise ValueError(f"{name} does not match its checksum")
            mapped = np.load(path, mmap_mode="r") if path.suffix == ".npy" else np.memmap(path, mode="r")
            arrays[name.removesuffix(".npy")] = mapped
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BadSnapshot(f"The snapshot in {folder} is damaged ({error}). Roll back or train again.") from error
    return manifest, arrays


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _seal(manifest: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
