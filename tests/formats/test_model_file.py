import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.demo import plant
from monitor.errors import InputError
from monitor.formats.atomic import atomic_write
from monitor.formats.model_file import load_model, load_routes, save_model
from monitor.settings.models import ModelSettings
from tests.support.engine import run


def rewritten(source, target, member, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return target


@pytest.mark.parametrize("kind", ["continuous", "batch"])
def test_a_loaded_model_scores_exactly_as_the_fitted_one(request, kind, tmp_path):
    fitted, path = (request.getfixturevalue(f"{kind}_{what}") for what in ("fitted", "model_file"))
    samples = plant.batches(1, seed=9) if kind == "batch" else plant.continuous(50, seed=9)
    loaded = load_model(path)
    np.testing.assert_equal(run(loaded, samples).columns(), run(fitted, samples).columns())
    assert loaded.summary() == fitted.summary()
    save_model(loaded, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@given(place=st.floats(0, 1, exclude_max=True), flip=st.integers(0, 255))
def test_damage_gives_a_clear_error_or_the_same_model(continuous_model_file, place, flip):
    whole = continuous_model_file.read_bytes()
    content, at = bytearray(whole), int(place * len(whole))
    content[at] ^= flip
    path = continuous_model_file.with_name("damaged.model")
    path.write_bytes(content if flip else content[:at])
    try:
        save_model(load_model(path), path)
    except InputError as error:
        assert "damaged.model" in str(error)
    else:
        assert path.read_bytes() == whole


def test_a_later_format_asks_for_an_upgrade(continuous_model_file, tmp_path):
    def later(manifest):
        return json.dumps({**json.loads(manifest), "format": 99})

    with pytest.raises(InputError, match=r"format 99 .* upgrade"):
        load_model(rewritten(continuous_model_file, tmp_path / "m", "manifest.json", later))


def test_a_pickled_array_is_refused(continuous_model_file, tmp_path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object), allow_pickle=True)
    path = rewritten(continuous_model_file, tmp_path / "m", "0.npy", lambda _: pickled.getvalue())
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "kept"
    path.write_bytes(b"old")
    with pytest.raises(ZeroDivisionError), atomic_write(path) as file:
        file.write(b"new")
        file.write(bytes(1 // 0))
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_units_take_the_first_route_that_watches_them(continuous_model_file, batch_model_file):
    routes = load_routes(
        [
            ModelSettings(file=batch_model_file, units=("r-*", "tank[1]"), exclude=("r-9",)),
            ModelSettings(file=continuous_model_file, units=("r-*",)),
        ]
    )
    names = [routes.find(unit).name for unit in ("r-1", "tank[1]", "r-9")]
    assert names == ["reactor", "reactor", "cstr"]
    assert routes.find("R-1") is None


def test_two_files_may_not_share_a_model_name(continuous_model_file, tmp_path):
    files = [continuous_model_file, tmp_path / continuous_model_file.name]
    with pytest.raises(InputError, match="rename one"):
        load_routes([ModelSettings(file=file) for file in files])
