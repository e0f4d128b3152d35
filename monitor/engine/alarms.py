"""The alarms that are raised now, and the events that change them."""

import hashlib
from dataclasses import replace

import orjson

from monitor.engine.delays import PROCESS, Clear, Raise
from monitor.engine.findings import rounded
from monitor.engine.routes import Route
from monitor.events import Alarm
from monitor.times import iso


def event_id(*facts: str) -> str:
    return hashlib.blake2b(orjson.dumps(facts), digest_size=8).hexdigest()


def cleared(alarm: Alarm, time: int, why: str, value: float | None = None) -> Alarm:
    return replace(alarm, state="cleared", time=iso(time), value=value, message=why)


class Alarms:
    """For the units of one route."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._raised: dict[str, dict[str, Alarm]] = {}  # by unit, then by alarm

    def of(self, unit: str) -> dict[str, Alarm]:
        return self._raised.get(unit, {})

    def load(self, unit: str, alarms: dict[str, Alarm]) -> None:
        self._raised[unit] = alarms

    def in_alarm(self, unit: str) -> bool:
        return PROCESS in self.of(unit)

    def apply(self, signal: Raise | Clear, unit: str, time: int, batch: str | None) -> list[Alarm]:
        current = self.of(unit).get(signal.alarm)
        if isinstance(signal, Clear):
            if current is None:
                return []
            del self._raised[unit][signal.alarm]
            value = None
            if signal.values is not None:
                value = rounded(
                    signal.values[self._route.model.statistics.index(current.statistic)]
                )
            return [cleared(current, time, "back to normal", value)]

        state = "raised" if current else "clear"
        if state != signal.when or (current and current.kind == signal.kind):
            return []
        route, finding, moment = self._route, signal.finding, iso(time)
        alarm = Alarm(
            event_id(
                unit, route.fitted.fingerprint, signal.alarm, signal.kind, batch or "", moment
            ),
            unit,
            route.name,
            signal.kind,
            "raised",
            moment,
            finding.statistic,
            finding.value,
            finding.limit,
            finding.contributors,
            finding.message,
            batch,
        )
        self._raised.setdefault(unit, {})[signal.alarm] = alarm
        # The new kind comes first, so that a reader never sees the unit without an alarm.
        return [alarm, cleared(current, time, f"now {signal.kind}")] if current else [alarm]

    def clear_all(self, unit: str, time: int, why: str) -> list[Alarm]:
        return [cleared(alarm, time, why) for alarm in self._raised.pop(unit, {}).values()]
