"""The alternatives, each in a cached environment of its own, run as programs."""

import os
import subprocess
import sys
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "monitor" / "benchmark"
PROGRAMS = Path(__file__).with_name("rivals")

# Like the daemon, they get one BLAS thread: idle ones spin, which would count against them.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}

QUIX = ("quixstreams==3.28.1", "numpy")
BIBMON = ("bibmon==1.2.0",)
PROCESS_IMPROVE = ("process-improve[plotting]==2.2.0",)


def python_with(requirements: tuple[str, ...]) -> Path:
    folder = CACHE / "".join(c if c.isalnum() else "-" for c in requirements[0])
    python, stamp = folder / "bin" / "python", folder / "installed"
    if not stamp.exists():
        print(f"Installing {requirements[0]} in {folder}, once ...", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([python, *install, *requirements], check=True, stdout=sys.stderr)
        stamp.touch()
    return python


def cost_of(python: Path | str, program: str, *arguments: object) -> float:
    """Run a program from rivals/. Its last line is its CPU time per sample, in seconds."""
    command = [python, PROGRAMS / program, *map(str, arguments)]
    output = subprocess.check_output(command, env=os.environ | ONE_THREAD, text=True, timeout=900)
    return float(output.splitlines()[-1])
