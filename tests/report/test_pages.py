"""The status page in real Chromium."""

import json
import time
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from monitor.batch.fit import BatchOptions, fit_batch
from monitor.continuous.fit import ContinuousOptions, fit_continuous
from monitor.demo import plant
from monitor.engine.fitted import Fitted
from tests.support.engine import edited, rows
from tests.support.pages import ODD, Desk, chart, copies, drawn, renamed, route, traces
from tests.support.plant import history

SPACE = "Where the batch will end"

# Every colour on the page, charts included, that is not a grey.
COLOURS = """() => [...document.querySelectorAll("#live *")].flatMap((element) => {
    const style = getComputedStyle(element);
    return [style.color, style.backgroundColor, style.borderLeftColor, style.fill, style.stroke];
}).filter((colour) => {
    const rgb = colour.startsWith("rgb") ? colour.match(/\\d+/g).slice(0, 3) : [0];
    return Math.max(...rgb) - Math.min(...rgb) > 40;
})"""


def faulty(unit: str = "cstr-1"):
    return plant.continuous(70, seed=1, unit=unit, fault="rich_feed", onset=40)


def running(count: int, **options):
    return rows(plant.batches(1, seed=4, **options), slice(count))


def test_the_overview_is_worst_first_and_one_click_from_the_tags(desk, page):
    desk.feed(plant.batches(1, seed=4, unit="reactor-idle"))
    desk.feed(plant.continuous(30, seed=3, unit="cstr-well"))
    desk.feed(edited(plant.continuous(30, seed=3, unit="cstr-gap"), -1, None, np.nan))
    desk.feed(plant.continuous(30, seed=3, unit="cstr-quiet"), ago=3600)
    desk.feed(edited(plant.continuous(30, seed=3, unit="cstr-blind"), slice(9, 30), None, np.nan))
    desk.feed(plant.continuous(70, seed=2, unit="cstr-fouled", fault="fouling", onset=40))
    desk.feed(running(60, fault="cooling_loss"))
    result = desk.feed(faulty())

    page.goto(desk.url())
    states = ["Quality at risk", "Abnormal batch", "Process fault", "Data problem", "Stale"]
    expect(page.locator(".units .badge")).to_contain_text([*states, "Unscored", "Normal", "Idle"])
    assert len(set(page.locator(".units .badge i").all_inner_texts())) == 8
    expect(page.locator(".events li").first).to_contain_text("cstr-1")
    expect(page.get_by_text("This worker's share")).to_have_count(0)

    page.locator(".units a").first.click()
    expect(page.locator(".title .badge")).to_contain_text("Quality at risk")
    scores = result.columns()
    expect(page.locator(".contributions td").first).to_have_text(scores["top_tag"][-1])
    kpi = traces(page, plant.KPI)
    assert kpi["predicted"]["y"][-1] == pytest.approx(scores[f"predicted_{plant.KPI}"][-1])
    assert kpi["reading"]["y"][-1] == pytest.approx(result.samples.values[-1, -1])
    assert kpi["predicted"]["x"][-1].startswith("2026-01-05T01:09")
    assert {"interval", "bounds"} <= kpi.keys()
    for name, title in ("t2_related", "T², KPI-related"), ("spe_unrelated", "SPE, unrelated"):
        lines = traces(page, title)
        assert lines["value"]["y"][-1] == pytest.approx(scores[name][-1])
        assert lines["limit"]["y"][-1] == pytest.approx(scores[f"{name}_limit"][-1])


def test_pages_are_live_and_have_no_colour_until_an_alarm(desk, page):
    desk.feed(rows(faulty(), slice(30)))
    desk.feed(running(40))
    for unit, title in ("reactor-1", "SPE"), ("cstr-1", plant.KPI):
        page.goto(desk.url("/unit", name=unit))
        drawn(page, title)
        assert page.evaluate(COLOURS) == []
    page.goto(desk.url())
    assert page.evaluate(COLOURS) == []

    page.get_by_role("searchbox").fill("half typed")
    desk.feed(rows(faulty(), slice(30, None)))
    expect(page.locator(".units .badge").first).to_contain_text("Quality at risk")
    assert page.evaluate(COLOURS)
    expect(page.get_by_role("searchbox")).to_have_value("half typed")

    desk.status.partitions, desk.status.not_ready = 3, "no broker"
    desk.status.caught_up[0] = time.time() - 600
    for words in "1 of 3 partitions", "not ready: no broker", "behind the plant":
        expect(page.get_by_text(words)).to_be_visible()
    desk.hang_up()
    expect(page.get_by_role("alert")).to_be_visible()


def test_a_thousand_units_are_paged_filtered_and_searched(desk, page):
    desk.feed(copies(plant.continuous(8, seed=3), [f"cstr-{n:03}" for n in range(999)]))
    desk.feed(faulty("cstr-last"))
    page.goto(desk.url())
    names = page.locator(".units a")
    expect(names).to_have_count(50)
    expect(names.first).to_have_text("cstr-last")
    page.get_by_text("Next").click()
    expect(names.first).to_have_text("cstr-049")
    page.get_by_role("searchbox").fill("CSTR-777")
    page.keyboard.press("Enter")
    expect(names).to_have_text(["cstr-777"])
    page.goto(desk.url(page=999))
    expect(names.last).to_have_text("cstr-998")
    page.locator(".tally .kpi_related").click()
    expect(names).to_have_text(["cstr-last"])


def test_the_forecast_ellipsoid_shrinks_and_keeps_its_rotation(desk, page):
    page.goto(desk.url("/unit", name="reactor-1"))
    expect(page.get_by_text("no unit of that name")).to_be_visible()
    desk.feed(running(5))
    expect(page.locator(".facts")).to_contain_text("B0001")
    early = traces(page, SPACE)
    assert early["In-control region"]["type"] == early["Forecast region"]["type"] == "surface"

    def eye() -> dict:
        return chart(page, SPACE).evaluate("figure => figure._fullLayout.scene.camera.eye")

    before, box = eye(), drawn(page, SPACE).bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 250)
    page.mouse.down()
    page.mouse.move(box["x"] + 420, box["y"] + 280, steps=4)
    page.mouse.up()
    assert eye() != pytest.approx(before, abs=0.1)

    result = desk.feed(rows(running(80), slice(5, None)))
    expect(page.locator(".title")).to_contain_text("01:19:00")
    late = traces(page, SPACE)
    assert np.ptp(late["Forecast region"]["x"]) < np.ptp(early["Forecast region"]["x"]) / 2
    assert late["Expected end"]["x"] == pytest.approx(result.columns()["score_mean_1"][-1:])
    assert eye() != pytest.approx(before, abs=0.1)


def test_without_webgl_the_regions_are_drawn_flat(desk, page):
    desk.feed(running(30))
    page.add_init_script("""{
        const real = HTMLCanvasElement.prototype.getContext;
        HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
            return kind === "2d" ? real.call(this, kind, ...rest) : null;
        };
    }""")
    page.goto(desk.url("/unit", name="reactor-1"))
    assert traces(page, SPACE)["Forecast region"]["fill"] == "toself"


@pytest.mark.parametrize("components", [1, 2])
def test_a_batch_page_with_few_components_and_odd_names(page, components):
    tag = plant.BATCH_TAGS[3]
    good = renamed(plant.batches(25), tag, ODD)
    good = replace(good, batches=[ODD + batch for batch in good.batches])
    options = BatchOptions(components=components, quality={ODD: quality(good)})
    fitted = Fitted.of(fit_batch(history(good), options), history(good))
    live = renamed(running(60, unit=f"reactor{ODD}", fault="cooling_loss"), tag, ODD)
    with Desk(route("reactor", fitted)) as desk:
        scores = desk.feed(replace(live, batches=[ODD] * 60)).columns()
        page.goto(desk.url())
        page.locator(".units a").click()
        expect(page.locator("h1")).to_have_text(f"reactor{ODD}")
        facts = page.locator(".facts dd")
        expect(facts.first).to_have_text(ODD)
        expect(facts.nth(1)).to_have_text(f"{scores['progress'][-1] * 100:.0f} %")
        assert float(facts.last.inner_text()) == pytest.approx(scores[f"predicted_{ODD}"][-1], 1e-3)
        assert {"In-control region", "Forecast region"} <= traces(page, SPACE).keys()
        chart(page, SPACE).evaluate(
            "figure => Plotly.Fx.hover(figure, [{curveNumber: 1, pointNumber: 0}])"
        )
        expect(page.locator(".hovertext")).to_have_text(f"{ODD}B0001")

        lines = traces(page, ODD)
        assert lines["reading"]["y"] == pytest.approx(live.values[:, 3])
        forecast = json.loads(desk.get("/forecast", name=f"reactor{ODD}")[1])["tags"][ODD]
        assert [y for y in lines["forecast"]["y"] if y is not None] == forecast["mean"]
        assert np.all(np.less(forecast["low"], forecast["high"])[1:])
        page.get_by_text("Show difference from normal").click()
        expect(page.get_by_text("Show readings")).to_be_visible()
        assert set(traces(page, ODD)["normal"]["y"]) == {0}
        expect(page.locator("img, svg a")).to_have_count(0)


def quality(samples) -> dict[str, float]:
    return plant.final_quality(replace(samples, tags=plant.BATCH_TAGS))


@pytest.mark.parametrize("kpis", [(), (ODD,)], ids=["no KPI", "a KPI"])
def test_a_continuous_unit_and_tag_named_with_html(page, kpis):
    normal = history(renamed(plant.continuous(600), plant.KPI, ODD))
    fitted = Fitted.of(fit_continuous(normal, ContinuousOptions(kpis=kpis)), normal)
    live = renamed(plant.continuous(40, seed=3, unit=f"cstr{ODD}"), plant.KPI, ODD)
    with Desk(route("cstr", fitted)) as desk:
        desk.feed(edited(live, slice(20, None), ODD, 3000 + np.arange(20)))
        page.goto(desk.url(q=ODD))
        expect(page.get_by_role("searchbox")).to_have_value(ODD)
        expect(page.locator(".units p").first).to_contain_text(ODD)
        page.locator(".events a").first.click()
        expect(page.locator("h1")).to_have_text(f"cstr{ODD}")
        expect(page.locator(".contributions td").first).to_have_text(ODD)
        drawn(page, ODD if kpis else "SPE, unrelated")
        expect(page.locator("img, svg a")).to_have_count(0)


AWKWARD = {
    "one sample": lambda: plant.continuous(1),
    "nothing read": lambda: edited(plant.continuous(9), slice(None), None, np.nan),
    "huge readings": lambda: edited(plant.continuous(20), slice(9, None), None, -1e308),
    "one batch sample": lambda: running(1),
    "no batch id": lambda: replace(running(9), batches=[None] * 9),
    "joined midway": lambda: rows(running(70), slice(50, None)),
    "joined midway, wild": lambda: edited(rows(running(70), slice(50, None)), -1, None, 1e6),
    "huge batch readings": lambda: edited(running(20), slice(9, None), None, 1e308),
    "finished badly": lambda: plant.batches(1, fault="cooling_loss"),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_units_have_a_page(desk, page, case):
    unit = desk.feed(AWKWARD[case]()).samples.units[0]
    assert [desk.get(path)[0] for path in ("/", "/metrics")] == [200, 200]
    assert desk.get("/forecast", name=unit)[0] in (200, 404)
    assert page.goto(desk.url("/unit", name=unit)).status == 200
    for figure in page.locator("[data-figure]").all()[-1:]:
        drawn(page, figure.get_attribute("aria-label"))
    assert not {"nan", "inf", "none"} & set(page.locator("main").inner_text().split())
