"""Run the daemon long on real Kafka, and show that its memory is flat and that it restores quickly.

Linux only. It takes some minutes, and about 2 GB of temporary disk.
"""

import argparse
import asyncio
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import count, islice
from pathlib import Path

import numpy as np
import orjson

from monitor.batch.fit import BatchOptions, fit_batch
from monitor.continuous.fit import ContinuousOptions, fit_continuous
from monitor.demo import plant
from monitor.engine.fitted import Fitted
from monitor.formats.model_file import save_model
from monitor.samples import Samples
from monitor.service.kafka.clients import Clients
from monitor.service.kafka.records import send_all
from monitor.settings.kafka import KafkaSettings
from monitor.times import iso
from tests.support.kafka import Broker, Daemon, Site, wait_for
from tests.support.plant import history

CONTINUOUS_UNITS, BATCH_UNITS = 450, 50
ROUND = 100_000  # samples sent at a time
GROWTH = 1.05  # of resident memory, from the second fifth of the run to the last
STRETCH, LONG_TAGS = 10, 30  # the long batches have about 1,000 samples
RESTORE_SECONDS = 10
SMALL_DISK = {"segment.bytes": str(64 << 20), "retention.bytes": str(512 << 20)}

Pair = tuple[bytes, bytes]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--samples", type=int, default=10_000_000, help="0 skips the memory run")
    parser.add_argument("--batches", type=int, default=1000, help="0 skips the restore run")
    args = parser.parse_args()
    if 0 < args.samples < 5 * ROUND:
        parser.error(f"a trend takes at least {5 * ROUND} samples")
    pruning = ("--set=log.retention.check.interval.ms=5000", "--set=log.segment.delete.delay.ms=0")
    with tempfile.TemporaryDirectory() as name, Broker(Path(name, "kafka"), *pruning) as broker:
        passed = True
        for trial, size in ((memory, args.samples), (restore, args.batches)):
            with Site(broker, Path(name)) as site:
                passed &= not size or trial(site, size)
    sys.exit(0 if passed else "A target was missed.")


def memory(site: Site, samples: int) -> bool:
    normal, good = history(plant.continuous(1500)), history(plant.batches(40))
    continuous = fit_continuous(normal, ContinuousOptions(kpis=(plant.KPI,)))
    models = {
        "cstr-*": saved(site, "cstr", Fitted.of(continuous, normal)),
        "reactor-*": saved(site, "reactor", Fitted.of(fit_batch(good, BatchOptions()), good)),
    }
    site.broker.create(site.samples, config=SMALL_DISK)
    site.configure(models, partitions=0)
    daemon = site.start().wait_ready()
    stream, resident = endless_plant(), []
    rounds = samples // ROUND + 1  # one more makes up for the rejected messages
    for done in range(1, rounds + 1):
        send(site, islice(stream, ROUND))
        # Read at rest, since a fetch under way holds up to 16 MiB more.
        wait_for(lambda sent=done * ROUND: handled(daemon) == sent, "the daemon to catch up")
        resident.append(daemon.metric("monitor_process_resident_memory_bytes") / 2**20)
        if done % max(rounds // 10, 1) == 0:
            print(f"{done * ROUND:>12,} messages  {resident[-1]:6.1f} MiB", flush=True)
    site.drain()

    fifths = [np.median(part) for part in np.array_split(resident, 5)]
    print(f"{daemon.metric('monitor_samples_total'):,.0f} samples; the rest were rejected")
    print(f"{len(site.broker.read(site.alarms)):,} alarm events")
    print(f"Memory: {fifths[1]:.1f} MiB in the second fifth, {fifths[4]:.1f} MiB in the last")
    return fifths[4] <= GROWTH * fifths[1]


def handled(daemon: Daemon) -> float:
    """Without parsing the whole page, which would take longer than the round."""
    lines = daemon.get("/metrics")[1].splitlines()
    counters = ("monitor_samples_total", "monitor_rejected_total")
    return sum(float(line.split()[-1]) for line in lines if line.startswith(counters))


def restore(site: Site, batches: int) -> bool:
    good = history(long_batches(30, seed=0))
    site.configure({"*": saved(site, "long", Fitted.of(fit_batch(good, BatchOptions()), good))})
    daemon = site.start().wait_ready()
    rows = bodies(long_batches(1, seed=1))
    half = rows[: len(rows) // 2]
    for step, body in enumerate(half):
        send(site, (message(f"vessel-{unit}", step, body, "B1") for unit in range(batches)))
    site.drain()
    daemon.kill()

    daemon = site.start().wait_ready()
    seconds, units = daemon.metric("monitor_restore_seconds"), daemon.metric("monitor_units")
    print(
        f"Restored {units:,.0f} batches of {len(half)} samples, {LONG_TAGS} tags: {seconds:.1f} s"
    )
    return units == batches and seconds < RESTORE_SECONDS


def endless_plant() -> Iterator[Pair]:
    """Faults come and go, every batch has a new id, and so has a stray unit in every period."""
    stirred = bodies(plant.continuous(2000, seed=1, fault="fouling", onset=900, until=950))
    kinds = [plant.batches(1, seed=2), plant.batches(1, seed=3, fault="cooling_loss")]
    batch = [(number, body) for number, kind in enumerate(kinds) for body in bodies(kind)]
    for step in count():
        for unit in range(CONTINUOUS_UNITS):
            yield message(f"cstr-{unit}", step, stirred[(step + 4 * unit) % len(stirred)])
        cycle, row = divmod(step, len(batch))
        number, body = batch[row]
        for unit in range(BATCH_UNITS):
            yield message(f"reactor-{unit}", step, body, f"B{cycle}-{number}")
        yield message(f"stray-{step}", step, stirred[0])


def long_batches(number: int, seed: int) -> Samples:
    """The plant's batches, sampled more often and through more sensors."""
    short, noise = plant.batches(number, seed=seed), np.random.default_rng(seed)
    mixing = np.random.default_rng(0).normal(size=(len(short.tags), LONG_TAGS))
    scale = plant.batches(1).values.std(axis=0)
    long = short.take(np.arange(len(short)).repeat(STRETCH))
    return replace(
        long,
        tags=tuple(f"TAG_{tag}" for tag in range(LONG_TAGS)),
        times=plant.START + plant.PERIOD * np.arange(len(long)),
        values=long.values / scale @ mixing + noise.normal(0, 0.05, (len(long), LONG_TAGS)),
        ends=None,
    )


def bodies(samples: Samples) -> list[dict]:
    phases = samples.phases or [None] * len(samples)
    return [
        {
            "values": orjson.Fragment(orjson.dumps(dict(zip(samples.tags, row, strict=True)))),
            "phase": phase,
        }
        for row, phase in zip(samples.values.round(4).tolist(), phases, strict=True)
    ]


def message(unit: str, step: int, body: dict, batch: str | None = None) -> Pair:
    return unit.encode(), orjson.dumps({"unit": unit, "time": stamp(step), "batch": batch, **body})


@lru_cache(maxsize=1)
def stamp(step: int) -> str:
    return iso(plant.START + step * plant.PERIOD)


def saved(site: Site, name: str, fitted: Fitted) -> Path:
    save_model(fitted, path := site.config.with_name(f"{name}.model"))
    return path


def send(site: Site, pairs: Iterator[Pair]) -> None:
    async def publish() -> None:
        async with Clients(
            KafkaSettings(bootstrap_servers=site.broker.address)
        ).producer() as producer:
            messages = ((key, value, ()) for key, value in pairs)
            await asyncio.gather(*await send_all(producer, site.samples, 0, messages))

    asyncio.run(publish())


if __name__ == "__main__":
    main()
