from argparse import ArgumentParser

import pytest

from monitor.cli.reading import add_reading_arguments, read_options
from monitor.formats.recordings import ReadOptions
from monitor.times import HOUR, MINUTE


def options(line: str) -> ReadOptions:
    parser = ArgumentParser()
    add_reading_arguments(parser)
    return read_options(parser.parse_args(line.split()))


def test_with_no_options_the_defaults_stand():
    assert options("") == options("--encoding UTF8") == ReadOptions()


def test_options_are_converted():
    line = "--month-first --period 3min --max-age 8h --good-quality 0,4 --address a.{tag}"
    assert options(line) == ReadOptions(
        day_first=False,
        period=3 * MINUTE,
        max_age=8 * HOUR,
        good_quality=("0", "4"),
        addresses=("a.{tag}",),
    )


@pytest.mark.parametrize(
    "line", ["--timezone Mars", "--period 0s", "--max-age 5", "--encoding zip", "--address {unit}"]
)
def test_a_bad_value_is_a_usage_error(line, capsys):
    with pytest.raises(SystemExit, match="2"):
        options(line)
    assert f"argument {line.split()[0]}" in capsys.readouterr().err
