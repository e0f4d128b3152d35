"""The real worker on the in-process bus, fed by the story and narrated line by line."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

import orjson

from monitor.demo import story
from monitor.engine.routes import Routes
from monitor.formats.messages import encode_samples
from monitor.service.daemon import serve
from monitor.service.memory import MemoryBus
from monitor.service.worker import Setup
from monitor.settings.daemon import Settings
from monitor.settings.http import HttpSettings
from monitor.times import iso

PACE = 0.2  # seconds for each period of the plant
HEAD_START = 20  # periods played at once, so that the charts do not open empty

Narrator = Callable[[str], None]


async def perform(routes: Routes, port: int, stop: asyncio.Event, tell: Narrator) -> None:
    """Run until `stop` is set."""
    bus = MemoryBus()
    # Constructed without its sources, so that a real daemon's MONITOR_* variables play no part.
    settings = Settings.model_construct(http=HttpSettings(port=port))
    tasks: list[asyncio.Task[None]] = []

    def begin(bound: int) -> None:
        address = f"http://{settings.http.host}:{bound}"
        tell(f"Status page: {address}/   Metrics: {address}/metrics")
        for work in (
            _play(bus, tell),
            _relay(bus.alarms, alarm_line, tell),
            _relay(bus.summaries, _summary_line, tell),
        ):
            tasks.append(asyncio.create_task(work))
            tasks[-1].add_done_callback(lambda _: stop.set())  # they end only by failing

    try:
        await serve(Setup(settings, routes, bus), stop, listening=begin)
    finally:
        for task in tasks:
            if not task.cancel():
                task.result()


async def _play(bus: MemoryBus, tell: Narrator) -> None:
    for period, moment in enumerate(story.moments()):
        for unit, news in moment.news:
            tell(_line(iso(moment.time), unit, "plant", f"({news})"))
        bus.publish([message for row in moment.samples for message in encode_samples(row)])
        if period >= HEAD_START:
            await asyncio.sleep(PACE)


async def _relay(
    queue: asyncio.Queue[bytes], describe: Callable[[Mapping[str, Any]], str], tell: Narrator
) -> None:
    while True:
        tell(describe(orjson.loads(await queue.get())))


def alarm_line(alarm: Mapping[str, Any]) -> str:
    """An alarm message as one line of text."""
    if alarm["state"] == "cleared":
        return _line(alarm["time"], alarm["unit"], "cleared", alarm["kind"])
    return _line(alarm["time"], alarm["unit"], "RAISED", f"{alarm['kind']}: {alarm['message']}")


def _summary_line(summary: Mapping[str, Any]) -> str:
    text = f"batch {summary['batch']} was {summary['verdict']}, in {summary['samples']} samples"
    return _line(summary["time"], summary["unit"], "ended", text)


def _line(time: str, unit: str, what: str, text: str) -> str:
    return f"{time}  {unit:<9}  {what:<7}  {text}"
