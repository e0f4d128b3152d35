import numpy as np
import pytest

from monitor.cli.main import main
from monitor.demo import plant
from monitor.formats.model_file import load_model
from tests.support.plant import write_csv


@pytest.fixture
def fit(tmp_path):
    data = write_csv(plant.continuous(300), tmp_path / "normal.csv")
    command = ["fit", "continuous", str(data), "-o", str(tmp_path / "model")]
    return lambda *options: main([*command, "--kpi", plant.KPI.lower(), *options])


def test_options_reach_the_model(fit, tmp_path, capsys):
    options = ["--spec", f"{plant.KPI}=:1200", "--dead-time", "3min", "--false-alarm-rate", "0.5%"]
    assert fit(*options, "--method", "kpi-kcca") == 0
    model = load_model(tmp_path / "model").model
    assert model.kpi_bounds.tolist() == [[-np.inf, 1200]]
    assert model.detector.kpis.dead_times.tolist() == [3]
    said = " ".join(capsys.readouterr().out.split())
    assert "for a stated 0.5%" in said and "kpi-kcca" in said and "Held-out R²" in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--false-alarm-rate", "1"], "100% is out of range"),
        (["--tolerance", "-1"], "must be above 0"),
        (["--tolerance", "other=1"], "'other' is not a KPI"),
        (["--tolerance", "1", "--spec", "1:2"], "give one"),
        (["--spec", "5"], "write it like --spec KPI=4.5:5.2"),
        (["--spec", "5:4"], "low limit first"),
        (["--dead-time", "soon"], "not a duration"),
        (["--dead-time", "2d"], "one dead time before them"),
        (["--dead-time", "30d"], "more than 5000 periods"),
        (["--kpi", "TI102_REACTOR_degC", "--tolerance", "1"], "name a KPI"),
    ],
)
def test_a_slip_is_explained_and_writes_nothing(fit, tmp_path, capsys, options, message):
    assert fit(*options) == 2
    assert message in " ".join(capsys.readouterr().err.split())
    assert not (tmp_path / "model").exists()
