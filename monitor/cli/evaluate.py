"""`monitor evaluate`."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, field, replace
from pathlib import Path

import orjson

from monitor.cli.outputs import check_outputs
from monitor.cli.reading import parse_time, read_options
from monitor.cli.scoring import Scoring, add_scoring_arguments
from monitor.engine.result import Result
from monitor.errors import InputError
from monitor.formats.model_file import load_model
from monitor.report.evaluation.batch import batch_sections, judge_batches, overall_of_batches
from monitor.report.evaluation.continuous import judge_units, overall_of_units, unit_sections
from monitor.report.evaluation.traces import NORMAL_LABELS, Mark, Traces, Truth
from monitor.report.terminal import say, show
from monitor.summary import Section


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print JSON in place of the table")
    add("--report", type=Path, metavar="FILE.html", help="also write a page with control charts")
    add = parser.add_argument_group(
        "known faults", "Give --fault-start or --label-column; with neither, all counts as normal."
    ).add_argument
    add(
        "--fault-start",
        metavar="SAMPLE|TIME",
        help="the first faulty sample of each recording or batch, counted from 1, or its time",
    )
    add("--fault-end", metavar="SAMPLE|TIME", help="the first normal sample after the fault")
    add(
        "--normal",
        action="extend",
        nargs="+",
        default=[],
        type=Path,
        metavar="FILE",
        help="recordings to which --fault-start does not apply",
    )
    add(
        "--normal-label",
        action="append",
        metavar="LABEL",
        help=f"a label that means no fault (repeatable; default: {', '.join(NORMAL_LABELS)})",
    )
    add_scoring_arguments(parser)


@dataclass
class Reader:
    """Scores files with a fresh engine each time, and keeps what the output needs beside."""

    args: Namespace
    remarks: list[Section] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    units: set[str] = field(default_factory=set)

    def trace(self, paths: list[Path]) -> Traces:
        scoring = Scoring(Namespace(**vars(self.args) | {"data": paths}))
        traces = Traces(self.args.normal_label or NORMAL_LABELS)
        for result in scoring:
            traces.add(result)
            if self.args.report:
                self.results.append(self._told_apart(result, paths[0]))
        self.units.update(unit for unit, _ in traces.of)
        traces.close(scoring.engine)
        source = f"{paths[0]}: " if len(paths) == 1 else ""
        self.remarks += [
            replace(section, title=source + section.title)
            for section in scoring.summary()
            if section.warnings
        ]
        return traces

    def _told_apart(self, result: Result, path: Path) -> Result:
        """A unit that an earlier file had too is renamed, so that it gets a chart of its own."""

        def name(unit: str) -> str:
            return f"{unit} in {path}" if unit in self.units else unit

        samples = replace(result.samples, units=list(map(name, result.samples.units)))
        events = [replace(event, unit=name(event.unit)) for event in result.events]
        return replace(result, samples=samples, events=events)


def run(args: Namespace) -> None:
    check_outputs([args.report], [args.model, *args.data, *args.normal])
    normal = {path.resolve() for path in args.normal}
    groups = [
        (args.normal, Truth()),
        ([path for path in args.data if path.resolve() not in normal], _truth(args)),
    ]
    reader = Reader(args)
    document: dict[str, object]
    if load_model(args.model).is_batch:
        # Together, since a batch may run on from one file into the next.
        batches = [
            batch
            for paths, truth in groups
            if paths
            for batch in judge_batches(reader.trace(paths), truth)
        ]
        document = {"batches": batches, "overall": overall_of_batches(batches)}
        table, overall = batch_sections(batches)
        faults = any(batch.fault_sample for batch in batches)
    else:
        # One by one, since trials of different faults often share a unit's name and times.
        recordings = [
            recording
            for paths, truth in groups
            for path in paths
            for recording in judge_units(str(path), reader.trace([path]), truth)
        ]
        document = {"recordings": recordings, "overall": overall_of_units(recordings)}
        table, overall = unit_sections(recordings)
        faults = any(recording.faults for recording in recordings)

    sections = [table, overall if faults else _without_faults(overall, args)]
    show(reader.remarks, stderr=True)
    if args.json:
        sys.stdout.buffer.write(orjson.dumps(document, option=orjson.OPT_INDENT_2) + b"\n")
    else:
        show(sections)
    if args.report:
        from monitor.report.html import write_evaluation_report

        write_evaluation_report(args.report, [*sections, *reader.remarks], reader.results)
        say(f"Wrote {args.report}")


def _truth(args: Namespace) -> Truth:
    if args.fault_start and args.label_column:
        raise InputError("give either --fault-start or --label-column, not both")
    if args.fault_end and not args.fault_start:
        raise InputError("--fault-end needs --fault-start")
    if args.normal_label and not args.label_column:
        raise InputError("--normal-label needs --label-column")
    start, end = (
        _mark(text, args) if text else None for text in (args.fault_start, args.fault_end)
    )
    if start and end and start.is_time == end.is_time and end.value <= start.value:
        raise InputError("--fault-end must come after --fault-start")
    return Truth(start, end)


def _mark(text: str, args: Namespace) -> Mark:
    if not text.strip().removeprefix("-").isdecimal():
        return Mark(parse_time(text, read_options(args)), is_time=True)
    if int(text) < 1:
        raise InputError(f"there is no sample {text}: samples are counted from 1")
    return Mark(int(text), is_time=False)


def _without_faults(overall: Section, args: Namespace) -> Section:
    if args.fault_start:
        raise InputError(f"--fault-start {args.fault_start} lies outside every recording")
    if args.label_column:
        return replace(overall, warnings=("No label marks a fault.",))
    note = "Everything is taken as normal. Mark known faults with --fault-start or --label-column."
    return replace(overall, notes=(note,))
