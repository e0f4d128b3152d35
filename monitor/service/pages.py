"""The addresses of the status page."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import orjson
from aiohttp import web

from monitor.continuous.model import ContinuousModel
from monitor.engine.views import UnitView
from monitor.report.batch_page import TagView, batch_page, tag_forecasts
from monitor.report.batch_story import BatchStory
from monitor.report.condition import CONDITIONS, Unit, ranks
from monitor.report.continuous_page import continuous_page
from monitor.report.overview_page import RECENT_ALARMS, Filter, overview_page
from monitor.report.rendering import ASSETS, Frame, asset, render
from monitor.service.snapshot import Snapshot
from monitor.service.status import Status
from monitor.times import SECOND

MOST_WAITING = 32  # pages not yet made; one more is refused

# Nothing comes from another host, and no script from the page's own text. Charts style themselves.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

Render = Callable[[], web.Response]


@dataclass
class Pages:
    """Pages are made one at a time, so that however many are open, they share one thread."""

    status: Status

    def __post_init__(self) -> None:
        self._turn = asyncio.Lock()
        self._waiting = 0

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", partial(self._serve, self._overview)),
            web.get("/unit", partial(self._serve, self._unit)),
            web.get("/forecast", partial(self._serve, self._forecast)),
            web.get("/static/{name}", _static),
        ]

    async def _serve(
        self, prepare: Callable[[web.Request], Render], request: web.Request
    ) -> web.Response:
        """`prepare` copies what it needs from the worker, and returns the work for the thread."""
        if self._waiting >= MOST_WAITING:
            raise web.HTTPServiceUnavailable(text="too many pages are asked for at once\n")
        self._waiting += 1
        try:
            async with self._turn:
                return await asyncio.to_thread(prepare(request))
        finally:
            self._waiting -= 1

    def _overview(self, request: web.Request) -> Render:
        wanted = Filter(request.query.get("q", ""), request.query.get("condition", ""))
        now, page = Snapshot.take(self.status), _page_number(request)
        return lambda: _html(
            overview_page(_frame(now), now.watched, now.status.recent, wanted, page)
        )

    def _unit(self, request: web.Request) -> Render:
        name = request.query.get("name", "")
        tags = TagView(_page_number(request), relative="relative" in request.query)
        now, found = Snapshot.take(self.status, units=False), self._find(name)
        if found is None:
            return lambda: _html(render("missing.html", frame=_frame(now), name=name), status=404)
        return lambda: _html(_unit_page(now, *found, tags))

    def _forecast(self, request: web.Request) -> Render:
        found = self._find(request.query.get("name", ""))
        if found is None:
            raise web.HTTPNotFound(text="this worker has no unit of that name\n")
        return partial(_forecast, found[1])

    def _find(self, unit: str) -> tuple[int, UnitView] | None:
        """The partition on which the unit was last heard, and its view there."""
        views = {number: engine.view(unit) for number, engine in self.status.engines.items()}
        found = [(number, view) for number, view in views.items() if view]
        return max(found, key=lambda pair: (pair[1].overview.heard[0], pair[0]), default=None)


def _unit_page(now: Snapshot, partition: int, view: UnitView, tags: TagView) -> str:
    watched, model = now.watch(partition, view.overview), view.overview.route.model
    unit = Unit(watched, 0, CONDITIONS[ranks(watched)[0]])
    recent = [alarm for alarm in reversed(now.status.recent) if alarm.unit == unit.name]
    recent = recent[:RECENT_ALARMS]
    if view.trend and isinstance(model, ContinuousModel):
        return continuous_page(_frame(now), unit, model, view.trend, recent)
    return batch_page(_frame(now), unit, BatchStory.of(view), recent, tags)


def _forecast(view: UnitView) -> web.Response:
    story = BatchStory.of(view) if view.overview.batches[0] else None
    if story is None or not len(story.scored):
        return web.Response(text="the unit has no running batch that is scored\n", status=404)
    body = orjson.dumps(tag_forecasts(story))
    return web.Response(body=body, content_type="application/json", headers=_HEADERS)


async def _static(request: web.Request) -> web.Response:
    name = request.match_info["name"]
    if name not in ASSETS:
        raise web.HTTPNotFound
    return web.Response(
        body=await asyncio.to_thread(_encoded, name),
        content_type=ASSETS[name],
        charset="utf-8",
        headers={"Cache-Control": "max-age=600"},
    )


@cache
def _encoded(name: str) -> bytes:
    return asset(name).encode()


def _frame(now: Snapshot) -> Frame:
    return Frame(
        time=int(now.now * SECOND),
        problem=now.status.not_ready,
        behind=max(map(now.behind, now.overviews), default=0.0),
        owned=len(now.overviews),
        partitions=now.status.partitions,
        reload_ok=now.status.reload_ok,
    )


def _page_number(request: web.Request) -> int:
    try:
        return int(request.query.get("page", "1"))
    except ValueError:
        raise web.HTTPBadRequest(text="page must be a whole number\n") from None


def _html(page: str, status: int = 200) -> web.Response:
    return web.Response(text=page, status=status, content_type="text/html", headers=_HEADERS)
