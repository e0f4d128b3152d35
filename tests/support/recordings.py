"""The public recordings, fetched on first use."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import SCRIPTS, require


@pytest.fixture(scope="session")
def recordings_dir() -> Path:
    """Holds te/, nylon.csv and dryer.csv."""
    done = subprocess.run([sys.executable, SCRIPTS / "recordings"], capture_output=True, text=True)
    cure = f"run scripts/recordings where pip can download. It said: {done.stderr.strip()[-300:]}"
    return Path(require(done.stdout.strip(), "the public recordings", cure))


@pytest.fixture(scope="session")
def te_dir(recordings_dir: Path) -> Path:
    """Holds d00.dat for training, and d00_te.dat to d21_te.dat with the fault from row 161."""
    return recordings_dir / "te"
