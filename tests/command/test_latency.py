"""The percentiles of scopes in CSV, merge and compare."""

from __future__ import annotations

import random
from collections.abc import Sequence

import harness
from harness import Json
from reports import MS, CompareTest, report_of, rows_of, with_latency


def service(times: Sequence[int], rank: int | None = None) -> Json:
    report = report_of({"solve": [MS]}, rank)
    report["scopes"][0] = with_latency(report["scopes"][0], times)
    return report


class Latency(CompareTest):
    def test_they_are_columns(self) -> None:
        path = self.save(service([MS] * 197 + [50 * MS] * 2 + [90 * MS]))
        rows = rows_of(self.gpuscope("report", path, "--table", "scopes").stdout)
        figures = [[row[key] for key in ("p50_ns", "p99_ns", "max_ns")] for row in rows]
        self.assertEqual(figures, [[str(ms * MS) for ms in (1, 50, 90)], [""] * 3])

    def test_a_merge_is_as_one_sorted_list(self) -> None:
        draw = random.Random(1).lognormvariate
        ranks = [[int(draw(13 + rank, 1)) for _ in range(300 * rank + 100)] for rank in range(3)]
        reports = [service(times, rank) for rank, times in enumerate(ranks)]
        expected = with_latency({}, [time for times in ranks for time in times])
        in_steps = [self.merged(self.save_all("two", reports[:2])), reports[2]]
        for name, parts in (("at_once", reports), ("in_steps", in_steps)):
            step = self.merged(self.save_all(name, parts))["scopes"][0]
            for key in ("histogram", "max_ns"):
                self.assertEqual(step[key], expected[key])
            for key in ("p50_ns", "p99_ns"):
                self.assertAlmostEqual(step[key] / expected[key], 1, delta=0.02)

    def test_calls_without_a_histogram_leave_a_merge_without_percentiles(self) -> None:
        job = self.save_all("job", [service([MS] * 9, 0), report_of({"solve": [MS]}, 1)])
        self.assertFalse({"p50_ns", "max_ns", "histogram"} & set(self.merged(job)["scopes"][0]))

    def test_a_longer_tail_is_a_regression_though_the_total_is_the_same(self) -> None:
        old, new = service([20 * MS] * 500), service([16 * MS] * 490 + [216 * MS] * 10)
        statuses = self.statuses([old], [new], 1)
        kinds = [statuses[f"scope_{kind} step"] for kind in ("host", "p50", "p99", "max")]
        self.assertEqual(kinds, ["below_threshold", "not_judged", "regression", "not_judged"])
        said = self.said("compare", *self.sides, code=1)
        self.assertRegex(said, "step, p50 500 20.0 ms 16.0 ms .* step, max 500 20.0 ms 216 ms")
        self.assertIn("Regression: p99 of step +980.0%.", said)
        self.assertEqual(self.statuses([new], [old], 0)["scope_p99 step"], "improvement")
        self.compare([old], [new], 0, "--gpu-only")

    def test_one_slow_call_or_a_moved_wait_is_none(self) -> None:
        waiting = service([50 * MS] * 500)
        waiting["scopes"][0]["wait_ns"] = 30 * MS * 500
        for new in (service([20 * MS] * 499 + [200 * MS]), waiting):
            self.compare([service([20 * MS] * 500)], [new], 0)
        self.compare([service([20 * MS] * 90)], [service([20 * MS] * 89 + [60 * MS])], 0)


if __name__ == "__main__":
    harness.main()
