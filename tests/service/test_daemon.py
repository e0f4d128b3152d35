"""The whole daemon on the in-process bus."""

import asyncio
import json
import time
from dataclasses import replace

from monitor.formats.model_file import load_routes
from monitor.service.daemon import serve
from monitor.service.memory import MemoryBus
from monitor.service.status import Status
from monitor.service.worker import Setup, Worker
from monitor.settings.daemon import Settings
from monitor.settings.http import HttpSettings
from monitor.settings.models import ModelSettings
from tests.support.traffic import assert_same


def test_it_publishes_the_alarms_of_monitor_score_across_a_restart(traffic):
    routes = load_routes([ModelSettings(file=f, units=(u,)) for u, f in traffic.models.items()])

    async def run() -> list[dict]:
        bus = MemoryBus()
        setup = Setup(Settings(http=HttpSettings(port=0)), routes, bus)
        alarms = []
        for part, wanted in zip(traffic.parts(2), (1, len(traffic.alarms)), strict=True):
            stop = asyncio.Event()
            daemon = asyncio.create_task(serve(setup, stop))
            bus.publish(value for _, value in part)
            async with asyncio.timeout(120):
                while len(alarms) < wanted:
                    alarms.append(json.loads(await bus.alarms.get()))
            stop.set()
            await daemon
        assert bus.alarms.empty()
        return alarms

    assert_same(asyncio.run(run()), traffic.alarms)


class Behind(MemoryBus):
    """A bus that says how many records still wait."""

    lag, polls = 1000, 0

    async def poll(self):
        news = await super().poll()
        self.polls += bool(news)
        return {number: replace(fetched, lag=self.lag) for number, fetched in news.items()}


def test_the_clock_of_silence_stands_still_behind_a_backlog(traffic):
    routes = load_routes([ModelSettings(file=f, units=(u,)) for u, f in traffic.models.items()])

    async def run() -> None:
        bus, status, stop = Behind(), Status(), asyncio.Event()
        worker = asyncio.create_task(Worker(status).run(Setup(Settings(), routes, bus), stop))

        async def two_polls() -> float:
            began, wanted = time.time(), bus.polls + 2
            while bus.polls < wanted:
                await asyncio.sleep(0.01)
            return began

        await two_polls()
        assert await two_polls() > status.caught_up[0]
        assert status.lag == {0: 1000}
        bus.lag = 0
        assert await two_polls() < status.caught_up[0]
        stop.set()
        await worker
        assert status.engines == {}

    asyncio.run(run())
