"""The reports, opened from a file in real Chromium."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from monitor.demo import plant
from monitor.engine.engine import Engine
from monitor.engine.routes import Routes
from monitor.report import html
from monitor.summary import Section
from tests.support.engine import alarms, edited, interleaved, route_of, rows, run
from tests.support.pages import ODD, traces


@pytest.mark.parametrize("kind", ["continuous", "batch"])
def test_a_fit_report_is_one_file_with_the_models_figures(request, page, tmp_path, kind):
    fitted = request.getfixturevalue(f"{kind}_fitted")
    html.write_fit_report(tmp_path / "fit.html", fitted)
    assert [file.name for file in tmp_path.iterdir()] == ["fit.html"]

    page.goto((tmp_path / "fit.html").as_uri())
    model = fitted.model
    assert traces(page, "Explained variance")["each"]["y"] == pytest.approx(model.explained)
    held_out = traces(page, "Held-out false alarms")
    heights = np.array([held_out["within"]["y"], held_out["over"]["y"]], dtype=float)
    assert np.nanmax(heights) == pytest.approx(np.nanmax(model.held_out.severity))
    expect(page.get_by_text(fitted.fingerprint)).to_be_visible()
    if fitted.is_batch:
        training = traces(page, "Training batches in score space")["Training batches"]
        assert training["x"] == pytest.approx(model.training_scores[:, 0])


def test_an_evaluation_joins_blocks_and_thinning_keeps_a_spike(continuous_fitted, page, tmp_path):
    spiked = edited(plant.continuous(3000, seed=3, unit=ODD), 1501, plant.CONTINUOUS_TAGS[0], 90)
    spiked = edited(spiked, slice(100, 130), plant.CONTINUOUS_TAGS[1], 50 + np.arange(30) / 99)
    samples = interleaved(plant.continuous(20, seed=4, unit="calm"), spiked)
    route = route_of(continuous_fitted)
    engine = Engine(Routes([route]))
    results = [engine.process(route, rows(samples, slice(n, n + 700))) for n in range(0, 3020, 700)]
    section = Section(ODD, rows=((ODD, "1"),), header=("unit", "n"), warnings=(ODD,))
    html.write_evaluation_report(tmp_path / "e.html", [section], results)

    page.goto((tmp_path / "e.html").as_uri())
    expect(page.locator("summary b")).to_have_text([ODD, "calm"])
    whole = run(continuous_fitted, spiked)
    top = alarms(whole.events)[0].contributors[0].tag
    expect(page.locator(".contributions td").first).to_have_text(top)
    line = traces(page, "Distance")["value"]
    assert len(line["y"]) <= 500
    assert max(line["y"]) == pytest.approx(whole.columns()["distance"][1501])
    expect(page.locator("img")).to_have_count(0)


def test_recordings_that_share_a_name_are_drawn_apart(continuous_fitted, tmp_path):
    results = [run(continuous_fitted, plant.continuous(count, seed=3)) for count in (20, 30)]
    html.write_evaluation_report(tmp_path / "e.html", [], results)
    text = (tmp_path / "e.html").read_text(encoding="utf-8")
    assert re.findall(r"Abnormal samples: \d+ of (\d+)", text) == ["20", "30"]


def test_batches_with_alarms_come_first_and_the_rest_are_counted(
    batch_fitted, tmp_path, monkeypatch
):
    monkeypatch.setattr(html, "MOST_GROUPS", 1)
    good = rows(plant.batches(1, seed=4), slice(20))
    bad = plant.batches(1, unit="bad", fault="cooling_loss")
    results = [run(batch_fitted, good), run(batch_fitted, bad)]
    html.write_evaluation_report(tmp_path / "e.html", [], results)
    text = (tmp_path / "e.html").read_text(encoding="utf-8")
    assert "bad, batch B0001" in text
    assert "reactor-1, batch" not in text
    assert "1 of 2 are drawn" in text
