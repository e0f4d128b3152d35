import csv
import subprocess
import sys

import pytest

from monitor.demo import plant
from monitor.errors import InputError
from monitor.formats.quality import read_quality
from monitor.formats.recordings import ReadOptions
from tests.support.plant import write_csv
from tests.support.programs import SCRIPTS


def python(*arguments) -> str:
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def monitor(*arguments) -> str:
    return python("-c", "from monitor.cli.main import main; raise SystemExit(main())", *arguments)


def test_a_quality_table_gives_forecasts_in_the_scores(tmp_path):
    good, new = plant.batches(25), plant.batches(1, seed=1)
    results = "".join(f"{batch},{value}\n" for batch, value in plant.final_quality(good).items())
    (tmp_path / "lab.csv").write_text("batch,viscosity\n" + results)
    model, scores = tmp_path / "reactor.model", tmp_path / "scores.csv"
    options = "--quality", tmp_path / "lab.csv", "--exclude", "B0003", "--false-alarm-rate", "10%"
    told = monitor("fit", "batch", write_csv(good, tmp_path / "good.csv"), "-o", model, *options)
    assert "by phase" in told and "excluded on request" in told and "viscosity" in told

    monitor("score", model, write_csv(new, tmp_path / "new.csv"), "-o", scores)
    *_, last = csv.DictReader(scores.read_text().splitlines())
    (truth,) = plant.final_quality(new).values()
    assert float(last["predicted_viscosity_low"]) < truth < float(last["predicted_viscosity_high"])


def test_repeated_tests_are_averaged_and_blanks_are_skipped(tmp_path):
    table = tmp_path / "lab.csv"
    table.write_text("Batch;pH;Haze\nA;7,0;\nA;7,5;pending\nB;6,5;3\nC;6,0;4\n")
    quality = read_quality(table, ReadOptions())
    assert quality == {"pH": {"A": 7.25, "B": 6.5, "C": 6}, "Haze": {"B": 3, "C": 4}}
    table.write_text("batch,pH\nA,1e308\n")
    with pytest.raises(InputError, match="pH of batch A"):
        read_quality(table, ReadOptions())


def test_scoring_does_not_import_scipy():
    assert (
        python("-c", "import sys, monitor.batch.model; print('scipy' in sys.modules)") == "False\n"
    )


def test_the_table_covers_the_recordings_that_are_there(recordings_dir, tmp_path):
    (tmp_path / "nylon.csv").symlink_to(recordings_dir / "nylon.csv")
    *_, row = python(SCRIPTS / "batch-table", tmp_path).splitlines()
    name, _, alarms, *_ = (cell.strip() for cell in row.strip("|").split("|"))
    assert name == "nylon" and alarms.endswith("of 55") and int(alarms.split()[0]) <= 6
