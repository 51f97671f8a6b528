"""Fixtures that tests of several packages share."""

import hashlib
import os
from pathlib import Path

from hypothesis import settings

ROOT = Path(__file__).parent.parent


def _kernel_digest():
    sources = (path.read_bytes() for path in sorted(ROOT.glob("whoplays/**/*.py")))
    return hashlib.sha256(b"".join(source for source in sources if b"\n@inner" in source)).hexdigest()[:16]


# numba notices a change to a kernel's own file, but not to the file of a function that the kernel calls.
os.environ.setdefault("NUMBA_CACHE_DIR", str(ROOT / "build" / f"kernels-{_kernel_digest()}"))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
