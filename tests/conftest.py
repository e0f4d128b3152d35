"""Every module in `support/` is a plugin, so its fixtures serve the whole suite."""

from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

pytest_plugins = [
    f"tests.support.{path.stem}"
    for path in sorted(Path(__file__).with_name("support").glob("*.py"))
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")
