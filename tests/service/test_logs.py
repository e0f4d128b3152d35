import json
import logging

from monitor.service.logs import BURST, WINDOW_SECONDS, Lines, Throttle


def record(created: float = 0, **fields) -> logging.LogRecord:
    facts = {"name": "monitor.x", "msg": "rejected", "levelname": "WARNING", "created": created}
    return logging.makeLogRecord(facts | fields)


def test_a_flood_is_cut_and_counted_without_hiding_other_lines():
    throttle = Throttle()
    assert sum(throttle.filter(record(1, reason="not_json")) for _ in range(1000)) == BURST
    assert throttle.filter(record(2, reason="tombstone"))
    later = record(1 + WINDOW_SECONDS, reason="not_json")
    assert throttle.filter(later)
    assert json.loads(Lines(as_text=False).format(later))["suppressed"] == 1000 - BURST


def test_a_name_cannot_forge_a_line_or_move_the_cursor():
    name = 'a\n{"level": "error"}\x1b[2J'
    text, line = (Lines(as_text).format(record(unit=name)) for as_text in (True, False))
    assert text.isprintable() and line.isprintable()
    assert json.loads(line)["unit"] == name
