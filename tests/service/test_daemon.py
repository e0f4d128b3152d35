"""The whole daemon on the in-process bus."""

import asyncio
import json

from monitor.formats.model_file import load_routes
from monitor.service.daemon import serve
from monitor.service.memory import MemoryBus
from monitor.service.worker import Setup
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
