"""What is published when a batch ends."""

import numpy as np

from monitor.engine.alarms import event_id
from monitor.engine.batches import Batch
from monitor.engine.findings import rounded
from monitor.events import BatchSummary, EndedBy
from monitor.scoring import Model
from monitor.times import iso

DIGITS = 8

# A batch with no alarm is called normal only if it was followed this far, and this share of its
# samples was scored.
LEAST_PROGRESS = 0.75
LEAST_SCORED = 0.5

Final = dict[str, float | str | None]


def final_scores(model: Model, batch: Batch) -> Final:
    """The score columns of an ended batch's last scored sample; none if it had no such sample."""
    memory, batch.final = batch.final, None
    if memory is None or np.isnan(memory["limits"]).all():
        return {}
    columns = dict(zip(model.outputs, memory["outputs"].T, strict=True))
    for index, name in enumerate(model.statistics):
        columns[name] = memory["values"][:, index]
        columns[f"{name}_limit"] = memory["limits"][:, index]
    columns.update(model.details(memory["evidence"]))
    cells = {name: column.tolist()[0] for name, column in columns.items()}
    return {
        name: rounded(cell, DIGITS) if isinstance(cell, float) else cell
        for name, cell in cells.items()
    }


def summarise(unit: str, model: str, batch: Batch, by: EndedBy, final: Final) -> BatchSummary:
    scores = [final.pop(name) for name in list(final) if name.startswith("score_mean_")]
    progress = final.get("progress")
    seen = (
        isinstance(progress, float)
        and progress >= LEAST_PROGRESS
        and batch.scored >= LEAST_SCORED * batch.samples
    )
    return BatchSummary(
        id=event_id(unit, batch.id, iso(batch.start)),
        unit=unit,
        model=model,
        batch=batch.id,
        start=iso(batch.start),
        time=iso(batch.end),
        ended_by=by,
        samples=batch.samples,
        scored=batch.scored,
        verdict="abnormal" if batch.first_alarm else "normal" if seen else "unscored",
        first_alarm=batch.first_alarm,
        scores=tuple(score if isinstance(score, float) else None for score in scores),
        final=final,
    )
