import asyncio
from concurrent.futures import ThreadPoolExecutor, as_completed
from threading import Event

import pytest

from monitor.demo import plant
from monitor.errors import MonitorError
from monitor.service import metrics, pages
from monitor.service.http import serve_http
from monitor.service.status import Status
from monitor.settings.http import HttpSettings


def test_probes_say_what_is_wrong(desk):
    assert desk.get("/healthz") == desk.get("/readyz") == (200, "ok\n")
    desk.status.not_ready = "no broker"
    assert (desk.get("/healthz")[0], desk.get("/readyz")) == (200, (503, "no broker\n"))
    desk.status.alive = False
    assert desk.get("/healthz")[0] == 503


@pytest.mark.parametrize("path", ["/", "/unit", "/forecast", "/metrics", "/healthz", "/readyz"])
def test_everything_is_read_only(desk, path):
    assert {desk.get(path, method)[0] for method in ("POST", "PUT", "DELETE")} == {405}


def test_bad_requests_are_refused(desk):
    desk.feed(plant.continuous(10))
    assert desk.get("/", page="two")[0] == 400
    assert desk.get("/unit", name="nobody")[0] == 404
    assert desk.get("/forecast", name="nobody")[0] == 404
    assert desk.get("/forecast", name="cstr-1")[0] == 404
    assert desk.get("/static/..%2Fhtml.py")[0] == 404


def test_a_port_in_use_is_named(desk):
    async def serve():
        async with serve_http(HttpSettings(port=desk.port), Status()):
            pass

    with pytest.raises(MonitorError, match=f"port {desk.port}"):
        asyncio.run(serve())


@pytest.fixture
def held(monkeypatch):
    """Makes a renderer wait, and returns events for its having begun and for letting it go on."""
    begun, release = Event(), Event()

    def hold(module, name):
        real = getattr(module, name)

        def waiting(*arguments):
            begun.set()
            assert release.wait(120)
            return real(*arguments)

        monkeypatch.setattr(module, name, waiting)
        return begun, release

    yield hold
    release.set()


@pytest.mark.parametrize(
    ("path", "module", "name"),
    [("/metrics", metrics, "render_metrics"), ("/", pages, "overview_page")],
)
def test_the_worker_goes_on_during_rendering_and_does_not_disturb_it(
    desk, held, path, module, name
):
    desk.feed(plant.continuous(10, unit="cstr-early"))
    begun, release = held(module, name)
    with ThreadPoolExecutor() as pool:
        response = pool.submit(desk.get, path)
        assert begun.wait(120)
        desk.feed(plant.continuous(60, unit="cstr-late", fault="rich_feed", onset=20))
        release.set()
        _, text = response.result()
    assert "cstr-early" in text
    assert "cstr-late" not in text


def test_a_crowd_of_pages_is_refused_and_holds_up_no_scrape(desk, held, monkeypatch):
    monkeypatch.setattr(pages, "MOST_WAITING", 2)
    _, release = held(pages, "overview_page")
    with ThreadPoolExecutor(3) as pool:
        responses = [pool.submit(desk.get, "/") for _ in range(3)]
        assert next(as_completed(responses)).result()[0] == 503
        assert desk.get("/metrics")[0] == 200
        release.set()
    assert sorted(response.result()[0] for response in responses) == [200, 200, 503]
