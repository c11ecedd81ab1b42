"""Reads the tables of a printed summary."""

from __future__ import annotations

import re


def rows_under(heading: str, summary: str) -> list[list[str]]:
    """The cells of each row of the table whose first column has that heading."""
    table = summary[summary.index(f"\n{heading}  ") + 1 :].split("\n\n")[0]
    rows = [re.split(r"  +", line.strip()) for line in table.splitlines()[1:]]
    return [row for row in rows if len(row) > 3]
