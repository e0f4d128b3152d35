"""`monitor inspect`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from monitor.formats.model_file import load_model
from monitor.report.terminal import show


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")


def run(args: Namespace) -> None:
    show(load_model(args.model).summary())
