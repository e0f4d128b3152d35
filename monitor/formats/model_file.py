"""Model files: a zip of `manifest.json` and NumPy arrays. Loading one runs no code from it.

The manifest mirrors the dataclasses of `Fitted`, field by field, and names the member that holds
each array. Changing those fields changes the format: raise FORMAT, and upgrade older manifests
in `load_model`.
"""

import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np

from monitor.engine.fitted import Fitted
from monitor.engine.routes import Route, Routes
from monitor.errors import InputError
from monitor.formats.atomic import atomic_write
from monitor.settings.models import ModelSettings

FORMAT = 1
MAX_BYTES = 2 << 30  # unpacked

# What zipfile, NumPy, json and the dataclasses raise on bytes that are not a model.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
    MemoryError,
)


def save_model(fitted: Fitted, path: Path) -> None:
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        manifest = {"format": FORMAT, "fitted": _write(fitted, archive)}
        archive.writestr(zipfile.ZipInfo("manifest.json"), json.dumps(manifest))


def load_model(path: Path) -> Fitted:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; `monitor fit` makes a model file") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path}: a model may unpack to {MAX_BYTES >> 30} GiB at most")
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] != FORMAT:
                raise InputError(
                    f"{path}: model format {manifest['format']!r} is not known to this version, "
                    f"which reads format {FORMAT}; upgrade monitor"
                )
            fitted = _read(manifest["fitted"], _classes(Fitted), archive)
            if not isinstance(fitted, Fitted):
                raise TypeError("the manifest holds no model")
            return fitted
    except _DAMAGE as error:
        raise InputError(
            f"{path}: not a model file, or a damaged one ({error}); "
            "copy it again, or make it with `monitor fit`"
        ) from None


def load_routes(models: Sequence[ModelSettings]) -> Routes:
    """A model is named after its file, so two different files may not share a name."""
    files: dict[str, Path] = {}
    for entry in models:
        other = files.setdefault(entry.file.stem, entry.file)
        if other.resolve() != entry.file.resolve():
            raise InputError(f"{other} and {entry.file} would share a model name; rename one")
    loaded = {name: load_model(file) for name, file in files.items()}
    return Routes([Route(entry.file.stem, loaded[entry.file.stem], entry) for entry in models])


def _write(value: object, archive: zipfile.ZipFile) -> object:
    if is_dataclass(value):
        items = {field.name: _write(getattr(value, field.name), archive) for field in fields(value)}
        return {"class": type(value).__name__, "items": items}
    if isinstance(value, dict):
        return {"items": {key: _write(item, archive) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [_write(item, archive) for item in value]
    if isinstance(value, np.ndarray):
        name = f"{len(archive.infolist())}.npy"
        with archive.open(zipfile.ZipInfo(name), "w") as member:
            np.save(member, value, allow_pickle=False)
        return {"array": name}
    return value.item() if isinstance(value, np.generic) else value


def _read(node: Any, classes: dict[str, type], archive: zipfile.ZipFile) -> object:
    if isinstance(node, list):
        return tuple(_read(item, classes, archive) for item in node)
    if not isinstance(node, dict):
        return node
    if "array" in node:
        with archive.open(node["array"]) as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # reaching the end is also what checks the member's CRC
                raise ValueError(f"{node['array']} is longer than its header says")
        return array
    items = {key: _read(item, classes, archive) for key, item in dict(node["items"]).items()}
    return classes[node["class"]](**items) if "class" in node else items


def _classes(hint: Any) -> dict[str, type]:
    """The dataclasses that a type is made of: the only ones that a manifest may name."""
    found = {}
    parts = get_args(hint)
    if isinstance(hint, type) and is_dataclass(hint):
        found[hint.__name__] = hint
        parts = tuple(get_type_hints(hint).values())
    for part in parts:
        found.update(_classes(part))
    return found
