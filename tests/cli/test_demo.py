"""`monitor demo` as a process: from the checkout, from a wheel and from a git URL."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

import pytest

from monitor.cli.main import main
from tests.support.kafka import MONITOR
from tests.support.programs import ROOT, require

FAULTS = {"kpi_related", "kpi_unrelated", "batch"}


def get(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=60) as response:
        return response.read().decode()


@contextmanager
def demo(command, folder, **env):
    """The running demo and its address. Ctrl-C must then stop it cleanly."""
    with subprocess.Popen(
        [*command, "demo", "--port", "0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=folder,
        env=os.environ | env,
    ) as process:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())
            assert address, process.communicate()[1]
            yield process, address[0]
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=60)
            assert (process.returncode, "Traceback" in errors) == (0, False), errors
        finally:
            process.kill()


def raised(process):
    """The kinds of alarm, as they are printed."""
    found = (re.search(r"RAISED +(\w+)", line) for line in process.stdout)
    return (match[1] for match in found if match)


def test_it_prints_and_serves_all_three_kinds_of_alarm(tmp_path):
    # A real daemon's settings in the environment are none of the demo's business.
    with demo(MONITOR, tmp_path, MONITOR_MESSAGES__SHAPE="nonsense") as (process, address):
        waiting = set(FAULTS)
        for kind in raised(process):
            if kind in waiting:
                active = rf'monitor_alarm_active{{[^}}]*kind="{kind}"[^}}]*}} 1'
                assert re.search(active, get(f"{address}/metrics"))
            if not (waiting := waiting - {kind}):
                break
        assert not waiting
        assert "reactor-1" in get(address)
    assert not list(tmp_path.iterdir())


def test_it_stops_by_itself():
    done = subprocess.run([*MONITOR, "demo", "--seconds=1", "--port=0"], capture_output=True)
    assert (done.returncode, b"Status page" in done.stdout) == (0, True)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        done = subprocess.run([*MONITOR, "demo", "--port", port], capture_output=True, text=True)
    assert done.returncode == 1
    assert port in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("option", ["--seconds=0", "--seconds=nan", "--port=70000"])
def test_bad_options_are_refused(option, capsys):
    assert main(["demo", option]) == 2
    assert option.split("=")[0] in capsys.readouterr().err


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of the files that are here now, so that uncommitted work is tested too."""
    require(shutil.which("git"), "git", "install it (Debian: git)")
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "monitor", folder / "monitor")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Copy"]):
        subprocess.run(["git", *command], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_when_installed_elsewhere(source, repository, tmp_path):
    # An environment of its own also shows that the declared dependencies are enough.
    environment = tmp_path / "environment"
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    pip = [environment / "bin" / "python", "-m", "pip", "--quiet"]
    package = f"git+{repository.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, repository], check=True)
        (package,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-compile", package], check=True)

    with demo([environment / "bin" / "monitor"], tmp_path, PYTHONPATH="") as (process, address):
        assert next(raised(process)) in FAULTS
        page = get(f"{address}/unit?name=reactor-1")
        assets = re.findall(r'(?:src|href)="/?(static/[^"]+)"', page)
        assert assets
        assert all(get(f"{address}/{asset}") for asset in assets)
    shutil.rmtree(environment)
