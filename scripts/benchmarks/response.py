"""How soon the daemon answers: alarms, pages, and what it uses when there is nothing to do."""

import asyncio
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from statistics import median

import numpy as np
import orjson
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from monitor.times import iso
from scripts.benchmarks.fleet import Fleet, send, unit_name
from scripts.benchmarks.rig import WARM_UP, Rig, running
from scripts.benchmarks.throughput import UNITS, healthy
from scripts.benchmarks.workshop import TE_TAGS, Row, Workshop, at_most, figure
from tests.support.kafka import Daemon

SECONDS = 20
TICK = 0.02  # seconds between publishing all the samples that have come due
UPSET = 8  # samples
OVERVIEW = "/"


def latency(shop: Workshop) -> Iterator[Row]:
    """from a sample to its alarm at a read_committed reader, at half of full load"""
    rate = 0.5 / healthy(shop).daemon.cpu
    steps = max(shop.scaled(round(rate * SECONDS / UNITS)), 4 * UPSET)
    with running(shop, _upset_in_turn(shop, steps)) as rig:
        delays, achieved = asyncio.run(_time_alarms(rig, steps, rate))
    detail = (
        f"median {figure(median(delays))} ms; {len(delays)} alarms at {achieved:,.0f} samples/s"
    )
    what = "Sample to alarm at a `read_committed` reader, at half load, p99"
    yield at_most(what, float(np.quantile(delays, 0.99)), 250, " ms", detail)


def _upset_in_turn(shop: Workshop, steps: int) -> Fleet:
    """Each unit has one short sensor fault, and these are spread evenly over the run."""
    fleet = shop.te_fleet(UNITS)
    upset = fleet.table.copy()
    sensor = TE_TAGS.index("XMV_10")
    upset[:, sensor] += 20 * upset[:, sensor].std()

    def row_of(unit: int, step: int) -> int:
        onset = WARM_UP + unit * (steps - UPSET) // UNITS
        return fleet.row_of(unit, step) + len(upset) * (onset <= step < onset + UPSET)

    return replace(fleet, table=np.vstack([fleet.table, upset]), row_of=row_of)


async def _time_alarms(rig: Rig, steps: int, rate: float) -> tuple[list[float], float]:
    """Each alarm's delay in ms, from just before its sample was sent; and the rate reached."""
    site, fleet = rig.site, rig.fleet
    span = range(rig.step, rig.step + steps)
    sent: list[float] = []
    heard: list[tuple[float, bytes]] = []

    async def listen(reader: AIOKafkaConsumer) -> None:
        async for record in reader:
            heard.append((time.perf_counter(), record.value))

    async with (
        AIOKafkaProducer(bootstrap_servers=site.broker.address, max_batch_size=1 << 18) as producer,
        AIOKafkaConsumer(
            site.alarms,
            bootstrap_servers=site.broker.address,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
        ) as reader,
    ):
        listening = asyncio.create_task(listen(reader))
        await asyncio.sleep(1)
        records, start = fleet.records(span), time.perf_counter()
        while len(sent) < steps * UNITS:
            await asyncio.sleep(TICK - (time.perf_counter() - start) % TICK)
            parcel = list(islice(records, round((time.perf_counter() - start) * rate) - len(sent)))
            sent += [time.perf_counter()] * len(parcel)
            await send(producer, site.samples, parcel)
        achieved = steps * UNITS / (time.perf_counter() - start)
        rig.step += steps
        await asyncio.to_thread(rig.drain)
        await asyncio.sleep(1)
        listening.cancel()

    step_of = {iso(fleet.time(step)): place for place, step in enumerate(span)}
    unit_of = {unit_name(unit): unit for unit in range(UNITS)}
    alarms = [(moment, orjson.loads(message)) for moment, message in heard]
    return [
        1000 * (moment - sent[step_of[alarm["time"]] * UNITS + unit_of[alarm["unit"]]])
        for moment, alarm in alarms
        if alarm["state"] == "raised" and alarm["time"] in step_of
    ], achieved


def pages(shop: Workshop) -> Iterator[Row]:
    """/metrics and the overview with 1,000 units, and an idle daemon"""
    with running(shop, shop.te_fleet(1000)) as rig:
        rig.play(20)
        daemon = rig.site.daemons[0]
        for name, path in (("/metrics", "/metrics"), ("The overview page", OVERVIEW)):
            # The probe is answered by the worker's own event loop, so it waits out any stall.
            with ThreadPoolExecutor(1) as pool:
                loads = [pool.submit(_time_get, daemon, path) for _ in range(9)]
                stalls = [_time_get(daemon, "/healthz")]
                while not loads[-1].done():
                    time.sleep(0.005)
                    stalls.append(_time_get(daemon, "/healthz"))
            typical = median(load.result() for load in loads)
            detail = f"the worker paused for at most {figure(max(stalls))} ms"
            yield at_most(f"{name} with 1,000 units", typical, 250, " ms", detail)

        seconds, before = shop.scaled(10), rig.cpu()
        time.sleep(seconds)
        share = (rig.cpu() - before) / seconds
    yield at_most("An idle daemon with 1,000 units", 100 * share, 2, " % of a core")


def _time_get(daemon: Daemon, path: str) -> float:
    start = time.perf_counter()
    status, _ = daemon.get(path)
    if status != 200:
        raise RuntimeError(f"{path} answered {status}")
    return 1000 * (time.perf_counter() - start)
