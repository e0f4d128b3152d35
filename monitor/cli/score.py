"""`monitor score`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import orjson

from monitor.cli.outputs import check_outputs
from monitor.cli.scoring import Scoring, add_scoring_arguments
from monitor.events import Alarm, BatchSummary
from monitor.formats.atomic import atomic_write
from monitor.formats.scores import ScoresWriter
from monitor.report.terminal import show
from monitor.scoring import Verdict
from monitor.summary import Section


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", required=True, type=Path, metavar="SCORES.csv")
    add("--alarms", type=Path, metavar="FILE.jsonl", help="also write the alarm events")
    add("--summaries", type=Path, metavar="FILE.jsonl", help="also write ended batches' summaries")
    add_scoring_arguments(parser)


def run(args: Namespace) -> None:
    check_outputs([args.output, args.alarms, args.summaries], [args.model, *args.data])
    scoring = Scoring(args)
    verdicts, raised = np.zeros(len(Verdict), dtype=int), Counter[str]()
    with ExitStack() as stack:
        scores = stack.enter_context(ScoresWriter(args.output))
        paths = {Alarm: args.alarms, BatchSummary: args.summaries}
        files = {kind: stack.enter_context(atomic_write(p)) for kind, p in paths.items() if p}
        for result in scoring:
            scores.write(result)
            verdicts += np.bincount(result.verdict, minlength=len(Verdict))
            for event in result.events:
                if file := files.get(type(event)):
                    file.write(orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE))
                if isinstance(event, Alarm) and event.state == "raised":
                    raised[event.kind] += 1

    rows = [(verdict.name, f"{verdicts[verdict]:,}") for verdict in Verdict if verdicts[verdict]]
    rows += [(f"{kind} alarms", f"{alarms:,}") for kind, alarms in raised.items()]
    notes = []
    running = sum(batch is not None for part in scoring.engine.overview() for batch in part.batches)
    if args.summaries and running:
        notes.append(
            f"Batches still running where the data end have no summary: {running:,}. "
            "`monitor evaluate` gives the verdict on every batch."
        )
    title = f"Wrote {verdicts.sum():,} rows to {args.output}"
    written = Section(title, tuple(rows), notes=tuple(notes))
    show([*scoring.summary(), written], stderr=True)
