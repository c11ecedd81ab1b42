"""What the scenarios of graph_program.cu must give, on a GPU and when their callbacks are replayed."""

from __future__ import annotations

import unittest

from harness import NOTHING_LOST, Run
from staging import run_cuda


def _replays(scope: str, times: int, first_part: str = "attention") -> dict[str, list[int]]:
    return {
        scope: [times, 0, 0],
        f"{scope}/{first_part}": [2 * times, 0, 0],
        f"{scope}/mlp": [0, times, times],
        f"{scope}/mlp/up": [3 * times, 0, 0],
    }


#: Each scope's kernels, copies and memsets.
EXPECTED = {
    "graphs": {
        **_replays("decode", 3),
        **_replays("cloned", 2),
        **_replays("nested", 1),
        **_replays("updated", 4, "convolution"),
    },
    "pauses": {
        **_replays("decode", 3),
        **_replays("again", 2),
        **_replays("late", 4, "convolution"),
        "plain": [5, 0, 0],
    },
}


def replay(log: str) -> Run:
    """The log has tracing off in each pause, whichever release it is from."""
    return run_cuda(log, "api=130101 first_id=1000000", compare=False)


def assert_as_expected(test: unittest.TestCase, scenario: str, result: Run) -> None:
    counts = {
        "/".join(row["path"]): [row[f"{kind}_count"] for kind in ("kernel", "copy", "memset")]
        for row in result.report["scopes"]
    }
    test.maxDiff = None
    test.assertEqual({path: row for path, row in counts.items() if any(row)}, EXPECTED[scenario])
    test.assertEqual((result.report["lost"], result.report["errors"]), (NOTHING_LOST, []))
