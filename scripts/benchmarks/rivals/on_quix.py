"""The monitor's job as a user would write it on Quix Streams: NumPy on each sample, exactly once.

It has a kernel residual, a KPI prediction, averaged innovations, and alarms with an on-delay and
an off-delay. It leaves out missing tags, late samples, frozen tags, diagnosis and metrics.

Usage: on_quix.py BROKER TOPIC MESSAGES TRAINING.npz STATE_FOLDER
"""

import sys
import time
import uuid

import numpy as np
from quixstreams import Application, State

LAGS, ON_DELAY, OFF_DELAY = 2, 3, 10
SMOOTHING = np.array([[1.0], [0.3], [0.1]])

broker, topic, messages, training_file, state_folder = sys.argv[1:]
training = np.load(training_file)
tags = training["tags"].tolist()
mean, spread = training["values"].mean(axis=0), training["values"].std(axis=0)
history = (training["values"] - mean) / spread

width = 100 * len(tags)
norms = (history**2).sum(axis=1)
gram = np.exp(-(norms + norms[:, None] - 2 * history @ history.T) / width)
# Only the leading eigenvectors, which is a fifth of the work of the whole inverse.
eigenvalues, eigenvectors = (part[..., -100:] for part in np.linalg.eigh(gram))
features = eigenvectors / np.sqrt(eigenvalues)
to_kpi = np.linalg.lstsq(gram @ features, training["kpi"])[0]

lagged = np.hstack([history[LAGS - lag : -lag] for lag in range(1, LAGS + 1)])
dynamics = np.linalg.lstsq(lagged, history[LAGS:])[0]
whiten = np.linalg.cholesky(np.linalg.pinv(np.cov((history[LAGS:] - lagged @ dynamics).T)))
limits = np.array([0.02, *(4 * len(tags) * SMOOTHING[:, 0] / (2 - SMOOTHING[:, 0]))])


def judge(sample: dict, state: State) -> dict | None:
    x = (np.array([sample["values"][tag] for tag in tags]) - mean) / spread
    memory = state.get("memory") or {
        "past": np.tile(x, LAGS).tolist(),
        "averages": np.zeros((len(SMOOTHING), len(tags))).tolist(),
        "streak": 0,
        "raised": False,
    }
    scores = np.exp(-(norms + x @ x - 2 * history @ x) / width) @ features
    innovation = (x - np.array(memory["past"]) @ dynamics) @ whiten
    averages = (1 - SMOOTHING) * np.array(memory["averages"]) + SMOOTHING * innovation
    statistics = np.array([1 - scores @ scores, *(averages**2).sum(axis=1)])

    abnormal = bool((statistics > limits).any())
    streak = memory["streak"] + 1 if abnormal != memory["raised"] else 0
    flips = streak >= (ON_DELAY if abnormal else OFF_DELAY)
    state.set(
        "memory",
        {
            "past": x.tolist() + memory["past"][: -len(tags)],
            "averages": averages.tolist(),
            "streak": 0 if flips else streak,
            "raised": abnormal if flips else memory["raised"],
        },
    )
    if not flips:
        return None
    return {
        "unit": sample["unit"],
        "time": sample["time"],
        "state": "raised" if abnormal else "cleared",
        "predicted_kpi": float(scores @ to_kpi),
    }


class Stopwatch:
    """Times the second part of the run, so that starting up is not counted."""

    def __init__(self, total: int) -> None:
        self.seen, self.total, self.warm_up = 0, total, total // 5

    def __call__(self, *_: object) -> None:
        self.seen += 1
        if self.seen == self.warm_up:
            self.start = time.process_time()
        elif self.seen == self.total:
            print((time.process_time() - self.start) / (self.total - self.warm_up))
            app.stop()


group = f"quix-{uuid.uuid4().hex[:8]}"
app = Application(
    broker_address=broker,
    consumer_group=group,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    state_dir=state_folder,
    on_message_processed=Stopwatch(int(messages)),
    loglevel="ERROR",
)
events = app.dataframe(app.topic(topic)).apply(judge, stateful=True)
events.filter(lambda event: event is not None).to_topic(app.topic(f"{group}.alarms"))
app.run()
