import os
import re
import socket
import subprocess
import sys

import pytest

from tests.support.programs import SCRIPTS


def test_a_fault_alarms_through_kafka_and_nothing_is_left(kafka_jars, te_dir, tmp_path):
    done = subprocess.run(
        [sys.executable, SCRIPTS / "te-replay", "4", "--speed", "max"],
        capture_output=True,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    assert done.returncode == 0, done.stderr
    # Fault 4 warms the reactor's cooling water from 08:00, and its valve opens.
    assert re.search(r"T08:\S+ +te-4 +RAISED +kpi_unrelated.*XMV_10", done.stdout), done.stdout
    assert "scored 960 samples" in done.stderr

    assert not list(tmp_path.iterdir())
    port = int(re.search(r"127\.0\.0\.1:(\d+)", done.stderr)[1])
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
