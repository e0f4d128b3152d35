"""Refuse bad output paths before the long work, and never write over an input."""

from collections.abc import Sequence
from pathlib import Path

from monitor.errors import InputError


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file to write")
        if path.exists() and not path.is_file():
            continue
        if not path.resolve().parent.is_dir():
            raise InputError(f"{path}: the folder {path.parent} does not exist; create it first")
        if path.resolve() in taken:
            raise InputError(f"{path} is named twice and would be overwritten; choose another name")
        taken.add(path.resolve())
