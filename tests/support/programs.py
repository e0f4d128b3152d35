"""Tests that need an outside program are skipped without it, except in CI."""

import os
from pathlib import Path
from typing import TypeVar

import pytest

ROOT = Path(__file__).parents[2]
SCRIPTS = ROOT / "scripts"

T = TypeVar("T")


def require(found: T | None, what: str, cure: str) -> T:
    """Return `found`. If it is falsy, skip the test and say why; under CI=true, fail it."""
    if found:
        return found
    message = f"needs {what}: {cure}"
    if os.environ.get("CI") == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)
