"""The benchmark still runs against today's daemon. Nothing here judges a time."""

import subprocess
import sys

from tests.support.programs import ROOT


def test_rows_are_measured_on_real_kafka(kafka_jars, te_dir):
    command = [sys.executable, "-m", "scripts.benchmarks", "--scale=0.05", "daemon", "formats"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    _, _, daemon, *formats = (line for line in done.stdout.splitlines() if line.startswith("|"))
    assert "500 units" in daemon
    assert any("Parquet" in row for row in formats)
