"""A simulated plant of two units. The same seed always gives the same samples.

A fault changes the physics and not the random numbers, so a faulty run equals the normal run of
the same seed up to the fault's onset. `Samples.labels` names the fault while it acts.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, islice
from math import exp
from typing import Literal

import numpy as np

from monitor.arrays import Floats
from monitor.samples import Samples
from monitor.times import MINUTE, from_datetime

PERIOD = MINUTE
START = from_datetime(datetime.fromisoformat("2026-01-05T00:00Z"))
NORMAL = "normal"

ContinuousFault = Literal["rich_feed", "fouling"]
BatchFault = Literal["cooling_loss"]

KPI = "AI106_RESIDUAL_ppm"
QUALITY = "VISCOSITY_cP"

# Each tag with the standard deviation of its sensor's noise.
_CONTINUOUS_SENSORS = {
    "FI101_FEED_m3h": 0.08,
    "TI101_FEED_degC": 0.08,
    "DI101_FEED_kgm3": 0.15,
    "TI102_REACTOR_degC": 0.06,
    "PI102_REACTOR_kPa": 0.6,
    "LI102_REACTOR_pct": 0.2,
    "JI103_AGITATOR_kW": 0.05,
    "TV104_COOLANT_pct": 0.15,
    "FI104_COOLANT_m3h": 0.25,
    "TI104_COOLANT_IN_degC": 0.06,
    "TI105_COOLANT_OUT_degC": 0.1,
    KPI: 6.0,
}
_BATCH_SENSORS = {
    "WI201_CHARGE_kg": 4.0,
    "FI201_FEED_kgmin": 1.5,
    "TI202_REACTOR_degC": 0.15,
    "TI203_JACKET_degC": 0.3,
    "PI202_REACTOR_kPa": 0.8,
    "TV203_STEAM_pct": 0.5,
    "TV204_COOLANT_pct": 0.5,
    "JI205_AGITATOR_kW": 0.06,
}
CONTINUOUS_TAGS = tuple(_CONTINUOUS_SENSORS)
BATCH_TAGS = tuple(_BATCH_SENSORS)

_SETTLING = 100  # samples run and dropped, so that a recording starts in steady operation
TURNAROUND = 10  # periods between batches


def continuous(
    count: int,
    *,
    seed: int = 0,
    fault: ContinuousFault | None = None,
    onset: int = 0,
    until: int | None = None,
    unit: str = "cstr-1",
    start: int = START,
) -> Samples:
    """A recording of the stirred reactor, with a fault on rows [onset, until)."""
    faults: list[str] = [NORMAL] * count
    if fault:
        faults[onset:until] = [fault] * len(faults[onset:until])
    return Samples(
        tags=CONTINUOUS_TAGS,
        units=[unit] * count,
        times=start + PERIOD * np.arange(count),
        values=np.array(list(stirred_reactor(faults, seed))),
        labels=list(faults),
    )


def stirred_reactor(faults: Iterable[str], seed: int) -> Iterator[Floats]:
    """The readings of a cooled reactor under temperature control, one row per item of `faults`.

    The KPI is the reactant left in the product. `rich_feed` raises it. `fouling` of the cooler
    does not, because the controller makes up for it with more coolant.
    """
    rng = np.random.default_rng(seed)
    noise = np.array(list(_CONTINUOUS_SENSORS.values()))
    truth = _stirred_physics(chain([NORMAL] * _SETTLING, faults), rng)
    readings = (row + noise * rng.standard_normal(len(noise)) for row in truth)
    return islice(readings, _SETTLING, None)


def _stirred_physics(
    faults: Iterable[str], rng: np.random.Generator
) -> Iterator[tuple[float, ...]]:
    drift = np.zeros(5)  # slow disturbances, each of unit variance
    residual, temperature, integral, richness, cleanness = 0.1, 85.0, 50.0, 1.0, 1.0
    for fault in faults:
        drift = 0.9 * drift + 0.436 * rng.standard_normal(5)
        flow, strength, feed_temperature, coolant_in, setpoint = (
            (1.0, 1.0, 40.0, 25.0, 85.0) + drift * (0.03, 0.02, 1.0, 0.8, 0.8)
        ).tolist()
        richness += 0.5 * ((1.3 if fault == "rich_feed" else 1.0) - richness)
        cleanness += 0.5 * ((0.85 if fault == "fouling" else 1.0) - cleanness)
        strength *= richness

        error = temperature - setpoint
        integral += error
        valve = min(max(integral + 2.5 * error, 1.0), 100.0)
        cooling = cleanness * (valve / 50) ** 0.8
        rate = 9 * exp(4000 * (1 / 358.15 - 1 / (temperature + 273.15)))  # Arrhenius

        residual += 0.6 * (flow * strength / (flow + rate) - residual)
        removed = cooling * (temperature - coolant_in)
        temperature += 0.15 * (
            flow * (feed_temperature - temperature) + 116.7 * rate * residual - removed
        )
        yield (
            24 * flow,
            feed_temperature,
            880 + 60 * strength - 0.7 * (feed_temperature - 40),
            temperature,
            101 + 120 * exp(0.035 * (temperature - 85)) + 150 * residual,
            62 + 30 * (flow**2 - 1),
            11 + 4 * (strength - residual) * exp(-0.02 * (temperature - 85)),
            valve,
            0.8 * valve,
            coolant_in,
            coolant_in + 12 * removed / valve,
            10_000 * residual,
        )


def batches(
    count: int,
    *,
    seed: int = 0,
    fault: BatchFault | None = None,
    onset: int = 0,
    unit: str = "reactor-1",
    start: int = START,
    first_id: int = 1,
) -> Samples:
    """Batches B0001, B0002, ... of a polymer reactor, each of about 100 samples in four phases.

    A phase ends when its work is done, so lengths differ. `cooling_loss` halves the heat that
    the jacket takes, from row `onset` of every batch; it shows from the `react` phase, near row 35.
    """
    values, times, ids, phases, labels = [], [], [], [], []
    for number in range(first_id, first_id + count):
        rng = np.random.default_rng([seed, number])
        steps = list(_polymer_batch(rng.standard_normal(5), onset if fault else None))
        truth = np.array([readings for _, readings in steps])
        values.append(truth + rng.standard_normal(truth.shape) * list(_BATCH_SENSORS.values()))
        times.append(start + PERIOD * np.arange(len(steps)))
        ids += [f"B{number:04}"] * len(steps)
        phases += [phase for phase, _ in steps]
        labels += [fault if fault and row >= onset else NORMAL for row in range(len(steps))]
        start += PERIOD * (len(steps) + TURNAROUND)
    ends = np.zeros(len(ids), dtype=bool)
    ends[np.cumsum([len(batch) for batch in times]) - 1] = True
    return Samples(
        tags=BATCH_TAGS,
        units=[unit] * len(ids),
        times=np.concatenate(times),
        values=np.concatenate(values),
        batches=list(ids),
        phases=list(phases),
        ends=ends,
        labels=list(labels),
    )


def _polymer_batch(traits: Floats, onset: int | None) -> Iterator[tuple[str, tuple[float, ...]]]:
    recipe, pump, activity, transfer, setpoint = (
        (3000.0, 200.0, 1.0, 1.0, 80.0) + traits * (40.0, 8.0, 0.05, 0.04, 0.6)
    ).tolist()
    phase, row, mass, temperature, jacket, conversion = "charge", 0, 0.0, 25.0, 25.0, 0.0
    while phase != "cool" or temperature > 40:
        feed = min(pump, recipe - mass)
        mass += feed
        control = min(max(setpoint + 4 * (setpoint - temperature), 15.0), 120.0)
        wanted = {"charge": 25.0, "cool": 15.0}.get(phase, control)
        jacket += 0.5 * (wanted - jacket)
        lost = onset is not None and row >= onset and jacket < temperature
        exchange = 0.055 * transfer * (0.5 if lost else 1.0) * (jacket - temperature)
        reacted = 0.0
        if phase == "react":
            reacted = 0.045 * activity * exp(0.02 * (temperature - 80)) * (1 - conversion)
        conversion += reacted
        temperature += exchange + 35 * reacted
        yield (
            phase,
            (
                mass,
                feed,
                temperature,
                jacket,
                101 + 90 * exp(0.03 * (temperature - 80)) * (1.3 - conversion) * mass / 3000,
                8 + max(wanted - temperature, 0),
                8 + max(temperature - wanted, 0),
                2 + mass / 1000 * (1 + 2 * conversion**2 * exp(0.01 * (80 - temperature))),
            ),
        )
        row += 1
        if phase == "charge" and mass >= recipe:
            phase = "heat"
        elif phase == "heat" and temperature > setpoint - 3:
            phase = "react"
        elif phase == "react" and conversion > 0.9:
            phase = "cool"


def final_quality(samples: Samples, *, seed: int = 0) -> dict[str, float]:
    """The laboratory's viscosity of each batch: a hotter reaction makes shorter chains."""
    rng = np.random.default_rng(seed)
    ids, reacting = np.array(samples.batches), np.array(samples.phases) == "react"
    temperature = samples.values[:, BATCH_TAGS.index("TI202_REACTOR_degC")]
    return {
        batch: 850 * exp(0.04 * (82 - temperature[reacting & (ids == batch)].mean()))
        + rng.normal(scale=4)
        for batch in dict.fromkeys(ids.tolist())
    }
