"""The percentiles of a scope's calls."""

import math
import unittest

import harness
from scenarios import run


class Latency(unittest.TestCase):
    def test_they_match_a_sorted_list_over_two_threads_and_after_a_reset(self) -> None:
        result = run("latency")
        bounds = [list(map(int, line.split())) for line in result.stdout.splitlines()]
        least, most = (sorted(column) for column in zip(*bounds))
        row = result.scope("request")
        self.assertEqual((row["calls"], sum(count for _, count in row["histogram"])), (600, 600))
        for key, share, error in (
            ("p50_ns", 0.5, 0.04),
            ("p99_ns", 0.99, 0.04),
            ("max_ns", 1, 0.002),
        ):
            rank = math.ceil(share * 600) - 1
            self.assertGreater(row[key], (1 - error) * least[rank], key)
            self.assertLess(row[key], (1 + error) * most[rank], key)

    def test_large_counts_stay_exact_and_a_call_that_a_pause_cut_has_none(self) -> None:
        result = run("many_calls")
        self.assertEqual(sum(count for _, count in result.scope("brief")["histogram"]), 300_000)
        self.assertEqual(result.scope("cut")["calls"], 1)
        self.assertFalse({"p50_ns", "p99_ns", "max_ns", "histogram"} & set(result.scope("cut")))


if __name__ == "__main__":
    harness.main()
