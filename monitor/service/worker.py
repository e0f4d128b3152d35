"""The worker: holds its share of the partitions, term after term, through any failure of the bus.

For each partition that it is given, it

1. takes the lease, which fences the last owner;
2. restores the saved state, and reads on from the offset saved with it;
3. commits output, state and offset together, while it goes on reading.

If any step fails, it drops every partition's uncommitted work and joins again.
"""

import asyncio
import gc
import logging
import random
import time
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from monitor.engine.routes import Routes
from monitor.errors import InputError
from monitor.events import Alarm
from monitor.service.bus import Bus, BusError, Fetched, Lease, LoginError, Term
from monitor.service.ledger import outlived
from monitor.service.partition import Partition
from monitor.service.status import Status
from monitor.settings.daemon import Settings

log = logging.getLogger(__name__)

BACK_OFF_SECONDS = (0.25, 10.0)
STEADY_SECONDS = 30.0  # a term this long resets the back-off
SETTLE_SECONDS = 0.05
GRACE_SECONDS = 10.0  # for the last commit, when asked to stop
STUCK_TIMEOUTS = 10  # every wait has a deadline, so only a bug takes this many to make progress


@dataclass(frozen=True)
class Setup:
    """All that a reload replaces."""

    settings: Settings
    routes: Routes
    bus: Bus


@dataclass
class _Held:
    partition: Partition
    due: asyncio.Event = field(default_factory=asyncio.Event)  # there is something to commit
    settled: asyncio.Event = field(default_factory=asyncio.Event)  # and now there is not
    closing: bool = False


class Worker:
    def __init__(self, status: Status) -> None:
        self._status = status
        self._held: dict[int, _Held] = {}
        self._logged_in = False
        self._progressed = time.monotonic()

    async def run(self, setup: Setup, stop: asyncio.Event) -> None:
        """Work until `stop` is set, then commit and leave the group."""
        self._status.not_ready = "connecting and joining the group"
        terms = asyncio.create_task(self._terms(setup, stop))
        stopped = asyncio.create_task(stop.wait())
        patience = STUCK_TIMEOUTS * setup.settings.kafka.timeout_seconds
        try:
            while not (terms.done() or stopped.done()):
                await asyncio.wait([terms, stopped], timeout=5, return_when=asyncio.FIRST_COMPLETED)
                self._status.alive = time.monotonic() - self._progressed < patience
            if self._held:
                await asyncio.wait([terms], timeout=GRACE_SECONDS)
        finally:
            stopped.cancel()
            terms.cancel()
            async with aclosing(setup.bus):
                with suppress(asyncio.CancelledError):
                    await terms

    async def _terms(self, setup: Setup, stop: asyncio.Event) -> None:
        shortest, longest = BACK_OFF_SECONDS
        delay = shortest
        while not stop.is_set():
            gc.collect()  # or the last term's engines would linger beside their successors
            self._progressed = began = time.monotonic()
            try:
                async with setup.bus.term() as term:
                    self._logged_in = True
                    await self._serve(setup, term, stop)
            except BusError as error:
                if isinstance(error, LoginError) and not self._logged_in:
                    raise InputError(str(error)) from None
                if time.monotonic() - began > STEADY_SECONDS:
                    delay = shortest
                self._status.not_ready = str(error)
                log.error("not ready; will try again", extra={"detail": str(error)})
                await asyncio.sleep(delay * random.uniform(0.5, 1))
                delay = min(2 * delay, longest)

    async def _serve(self, setup: Setup, term: Term, stop: asyncio.Event) -> None:
        status = self._status
        status.partitions = term.source.partitions
        status.not_ready = "restoring state" if term.owned else None
        log.info("assigned", extra={"partitions": list(term.owned)})
        try:
            async with asyncio.TaskGroup() as tasks:
                holders = {n: tasks.create_task(self._hold(setup, term, n)) for n in term.owned}
                reader = tasks.create_task(self._read(term))
                orphans = tasks.create_task(self._wind_up(setup, term))
                ends = [tasks.create_task(term.watch()), tasks.create_task(stop.wait())]
                await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
                for task in (reader, orphans, *ends):
                    task.cancel()
                for number, holder in holders.items():
                    if held := self._held.get(number):
                        held.closing = True
                        held.due.set()
                    else:
                        holder.cancel()
        except ExceptionGroup as failures:
            # The first is the cause, and the rest follow from it.
            cause = failures.exceptions[0]
            status.not_ready = str(cause)
            raise cause from cause.__cause__
        else:
            status.not_ready = "waiting for the group to assign partitions"
        finally:
            self._held.clear()
            for by_partition in (
                status.engines,
                status.lag,
                status.caught_up,
                status.restore_seconds,
            ):
                by_partition.clear()

    async def _hold(self, setup: Setup, term: Term, number: int) -> None:
        status, began = self._status, time.monotonic()
        async with term.lease(number) as lease:
            partition = Partition(number, setup.settings, setup.routes, term.source, status)
            # In a thread, so that heartbeats go on.
            await asyncio.to_thread(partition.restore, await lease.load(), time.time())
            partition.begin(term.claims)
            term.start(number, partition.position)
            held = self._held[number] = _Held(partition)
            status.engines[number] = partition.engine
            status.caught_up[number] = time.time()
            status.restore_seconds[number] = seconds = time.monotonic() - began
            if len(self._held) == len(term.owned):
                status.not_ready = None
            facts = {"offset": partition.position, "units": len(partition.engine.units())}
            log.info("restored", extra={"partition": number, **facts, "seconds": round(seconds, 3)})

            while not held.closing:
                if partition.due(time.monotonic()):
                    await self._commit(partition, lease)
                else:
                    held.due.clear()
                    held.settled.set()
                    await held.due.wait()
            if not partition.replaying:
                await self._commit(partition, lease, last=True)

    async def _wind_up(self, setup: Setup, term: Term) -> None:
        """Clear the alarms of partitions that no longer exist, as if no model watched them."""
        for number in term.orphans:
            async with term.lease(number) as lease:
                partition = Partition(number, setup.settings, Routes([]), term.source, Status())
                saved = await lease.load()
                if outlived(saved, term.source):
                    await asyncio.to_thread(partition.restore, saved, time.time())
                    partition.begin(term.claims)
                    await self._commit(partition, lease, last=True)

    async def _read(self, term: Term) -> None:
        while True:
            news = await term.poll()
            for number, fetched in news.items():
                await self._consume(self._held[number], fetched)
            self._progressed = time.monotonic()
            # A commit is a dozen short turns of the event loop. With a block scored between each
            # two, an alarm would take ten times as long, so let them finish unless we are behind.
            if not any(fetched.lag for fetched in news.values()):
                with suppress(TimeoutError):
                    async with asyncio.timeout(SETTLE_SECONDS):
                        for number in news:
                            await self._held[number].settled.wait()

    async def _consume(self, held: _Held, fetched: Fetched) -> None:
        partition = held.partition
        partition.consume(fetched, time.time())
        self._status.lag[partition.number] = fetched.lag
        if fetched.lag == 0:
            self._status.caught_up[partition.number] = fetched.at
        if partition.due(time.monotonic()):
            held.settled.clear()
            held.due.set()
        if partition.full:
            await held.settled.wait()
        elif fetched.records:
            await asyncio.sleep(0)

    async def _commit(self, partition: Partition, lease: Lease, *, last: bool = False) -> None:
        status = self._status
        commit, events = partition.take(time.monotonic(), last=last)
        try:
            await lease.commit(commit)
        except BusError:
            status.commit_failures += 1
            raise
        status.commits += 1
        alarms = [event for event in events if isinstance(event, Alarm)]
        status.recent.extend(alarms)
        raised = [(alarm.unit, alarm.kind) for alarm in alarms if alarm.state == "raised"]
        status.raised_at |= dict.fromkeys(raised, time.time())
        if alarms:
            facts = {"raised": len(raised), "cleared": len(alarms) - len(raised)}
            log.info("published alarms", extra={**facts, "latest": alarms[-1].message})
