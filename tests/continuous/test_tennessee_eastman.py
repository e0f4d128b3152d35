import subprocess
import sys

from tests.support.programs import ROOT, SCRIPTS


def test_the_table_meets_its_targets_and_is_the_one_in_the_docs(te_dir):
    table = subprocess.check_output([sys.executable, SCRIPTS / "te-table", te_dir], text=True)

    def default_column(text):
        rows = [line.split("|") for line in text.splitlines() if line.startswith(("| F", "| **"))]
        return {row[1].strip("* "): float(row[2]) for row in rows if len(row) == 7}

    figures = default_column(table)
    assert figures["18 faults (all but 3, 9, 15)"] >= 96
    assert figures["Normal run flagged"] <= 1.2
    assert figures["KPI 3 σ off, called KPI-related"] >= 88
    assert figures["Harmless faults called KPI-related"] <= 2
    documented = default_column((ROOT / "docs/continuous.md").read_text(encoding="utf-8"))
    assert all(abs(documented[row] - figure) <= 0.3 for row, figure in figures.items())
