"""The HTTP server over real engines that a test feeds by hand, and real Chromium to look at it."""

import asyncio
import json
import shutil
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from threading import Thread
from urllib.parse import urlencode

import pytest

from monitor.engine.engine import Engine
from monitor.engine.routes import Route, Routes
from monitor.samples import Samples
from monitor.service.http import serve_http
from monitor.service.status import Status
from monitor.settings.http import HttpSettings
from tests.support.engine import alarms, route_of
from tests.support.kafka import wait_for
from tests.support.programs import require

# Markup, plotly's own links and templates, and all that URLs, labels and PromQL must escape.
ODD = '<img src=x onerror=alert(1)><a href="/x">%{y}</a></script> &amp; \'\\\\`${a}/../?#+é'


def route(name: str, fitted) -> Route:
    """It watches the units whose names start with `name`."""
    return route_of(fitted, name, units=(f"{name}*",))


def renamed(samples: Samples, old: str, new: str) -> Samples:
    return replace(samples, tags=tuple(new if tag == old else tag for tag in samples.tags))


def copies(samples: Samples, units: list[str]) -> Samples:
    """The same samples from each of many units."""
    return Samples.join([replace(samples, units=[unit] * len(samples)) for unit in units])


class Desk:
    """Stands where the worker does."""

    def __init__(self, *routes: Route):
        self.routes = Routes(routes)
        self.status = Status(not_ready=None, partitions=1)
        self._loop, self._stack = asyncio.new_event_loop(), AsyncExitStack()
        self._thread = Thread(target=self._loop.run_forever)

    def __enter__(self):
        self._thread.start()
        server = serve_http(HttpSettings(port=0), self.status)
        self.port = self._run(self._stack.enter_async_context(server))
        return self

    def __exit__(self, *_):
        self.hang_up()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def hang_up(self) -> None:
        self._run(self._stack.aclose())

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def feed(self, samples: Samples, *, partition: int = 0, ago: float = 0):
        """Score samples of one route as if they had come `ago` seconds back."""

        async def feed():
            status, now = self.status, time.time() - ago
            engine = status.engines.setdefault(partition, Engine(self.routes))
            result = engine.process(self.routes.find(samples.units[0]), samples, now)
            events = alarms(result.events)
            status.recent.extend(events)
            status.raised_at |= {(a.unit, a.kind): now for a in events if a.state == "raised"}
            return result

        return self._run(feed())

    def url(self, path: str = "/", **query) -> str:
        return f"http://127.0.0.1:{self.port}{path}?{urlencode(query)}"

    def get(self, path: str, method: str = "GET", **query) -> tuple[int, str]:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(urllib.request.Request(self.url(path, **query), method=method)) as got:
                return got.status, got.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()


@pytest.fixture
def desk(continuous_fitted, batch_fitted) -> Iterator[Desk]:
    with Desk(route("cstr", continuous_fitted), route("reactor", batch_fitted)) as desk:
        yield desk


@contextmanager
def chromium(*flags: str) -> Iterator:
    from playwright.sync_api import sync_playwright

    found = shutil.which("chromium") or shutil.which("chromium-browser")
    path = require(found, "Chromium", "apt-get install chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        # WebGL is drawn in software, for machines with no graphics card.
        options = [*quiet, "--no-proxy-server", "--enable-unsafe-swiftshader", *flags]
        with playwright.chromium.launch(executable_path=path, args=options) as browser:
            yield browser


# Playwright keeps an event loop running in this thread, and other modules need their own.
@pytest.fixture(scope="module")
def browser() -> Iterator:
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser) -> Iterator:
    """A tab that fails the test on a script error, a dialog, or a request to any other host."""
    from playwright.sync_api import expect

    faults = []

    def logged(message) -> None:
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def requested(request) -> None:
        if not request.url.startswith(("http://127.0.0.1:", "file:", "data:")):
            faults.append(request.url)

    # A zone far from UTC shows any time that is taken as local.
    size = {"width": 1440, "height": 900}
    with browser.new_context(viewport=size, timezone_id="Asia/Tokyo") as context:
        context.set_default_timeout(120_000)
        expect.set_options(timeout=120_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", logged)
        page.on("request", requested)
        yield page
    assert faults == []


def chart(page, title: str):
    return page.get_by_role("img", name=title, exact=True)


def drawn(page, title: str):
    """A chart, once plotly.js has drawn its latest data. It is drawn only when scrolled to."""
    found = chart(page, title)
    found.scroll_into_view_if_needed()
    found.locator(".main-svg").first.wait_for()
    last = "(traces) => JSON.stringify(traces.map((trace) => trace.y))"
    current = f"(e) => ({last})(e.data) === ({last})(JSON.parse(e.dataset.figure).data)"
    flat = "(e) => 'flat' in JSON.parse(e.dataset.figure) && !e.layout.scene"
    wait_for(lambda: found.evaluate(current) or found.evaluate(flat), f"the chart {title}")
    return found


def traces(page, title: str) -> dict[str, dict]:
    """What a chart has drawn, by name."""
    data = drawn(page, title).evaluate("(element) => JSON.stringify(element.data)")
    return {trace["name"]: trace for trace in json.loads(data)}
