"""Windowed runs in compare and merge."""

from __future__ import annotations

import unittest

import harness
from harness import Json
from reports import MS, CompareTest, as_process, report_of

SERVICE = harness.program("service_program")


def run_of(window: str, steps: int, kernel_ms: int = 10, windows: int = 1, **keys: object) -> Json:
    """Each step runs one kernel, and nothing else takes time."""
    report = report_of({"solve": [kernel_ms * MS] * steps}, host_ns=steps * kernel_ms * MS)
    for scope in report["scopes"]:
        scope.update(calls=steps, host_ns=steps * kernel_ms * MS)
    if not window:
        return as_process(report, 0, wall_ns=60_000 * MS, **keys)
    figures = {"window": window, "window_count": windows, "measured_ns": steps * kernel_ms * MS}
    return {**as_process(report, 0, wall_ns=60_000 * MS, **keys), **figures}


def steps_of(count: int, kernel_ms: int = 10, **keys: object) -> Json:
    return run_of(f"scope=step,count={count}", count, kernel_ms, count, **keys)


class Compare(CompareTest):
    def test_a_longer_window_is_no_regression(self) -> None:
        for old, new in (
            (run_of("for=1s", 100), run_of("for=2s", 200)),
            (steps_of(10), steps_of(30)),
            (run_of("manual", 10), run_of("manual", 30)),
            (steps_of(10), run_of("", 30)),
        ):
            for sides in (([old], [new]), ([new], [old])):
                result = self.compare(*sides, 0)
                self.assertTrue(result["per_call"])
                self.assertNotIn("improvement", [row["status"] for row in result["changes"]])
        self.assertIn("compared per call", self.said("compare", *self.sides))

    def test_a_slower_kernel_shows_though_its_total_is_the_same(self) -> None:
        statuses = self.statuses([run_of("for=1s", 100)], [run_of("for=1s", 50, 20)], 1)
        self.assertEqual(statuses["solve"], "regression")

    def test_like_windows_are_judged_by_their_totals(self) -> None:
        more_launches = steps_of(20)
        more_launches["kernels"] = steps_of(40)["kernels"]
        result = self.compare([steps_of(20)], [more_launches], 1)
        self.assertFalse(result["per_call"])
        self.assertIn("measured time", [row.get("name") for row in result["changes"]])

    def test_a_service_that_a_signal_ended_is_accepted(self) -> None:
        self.compare([steps_of(20, ended_by="SIGTERM")], [steps_of(20, ended_by="SIGINT")], 0)

    @unittest.skipUnless(SERVICE.exists(), "needs the OpenCL headers and loader")
    def test_real_windows_of_two_lengths(self) -> None:
        script = "enter\tname=step\nlaunch\tcount=2\nsync\nleave\n" * 12
        runs = [
            harness.run([SERVICE], {"GPUSCOPE_WINDOW": f"scope=step,skip=2,count={count}"}, script)
            for count in (3, 9)
        ]
        if runs[0].code:
            self.skipTest("needs an OpenCL driver, such as pocl-opencl-icd")
        result = self.compare([runs[0].report], [runs[1].report], 0, "--min-change", "100s")
        calls = {
            row["kind"]: (row["old"]["calls"], row["new"]["calls"])
            for row in result["changes"]
            if row.get("per_call")
        }
        self.assertEqual((calls["kernel"], calls["scope_p99"]), ((6, 18), (3, 9)))

    def test_a_call_that_outlasts_the_window_is_not_judged(self) -> None:
        runs = [run_of(f"for={seconds}s", 100 * seconds) for seconds in (1, 2)]
        for run in runs:
            run["scopes"].append({"path": ["listen"], "calls": 1, "host_ns": run["measured_ns"]})
        self.assertEqual(self.statuses(runs[:1], runs[1:], 0)["scope_host listen"], "not_judged")


class Merge(CompareTest):
    def test_ranks_with_like_windows_are_set_against_each_other(self) -> None:
        job = self.save_all("job", [steps_of(20, 10 + 10 * r, rank=r, pid=r) for r in range(2)])
        whole = self.merged(job)
        self.assertEqual((whole["window"], whole["window_count"]), ("scope=step,count=20", 40))
        self.assertIn("The slowest is rank 1", self.said("report", job))

    def test_a_longer_window_makes_no_rank_the_slowest(self) -> None:
        for name, ranks in {
            "calls": [steps_of(10, rank=0), steps_of(30, rank=1)],
            "clock": [run_of("after=30s", 10, rank=0), run_of("after=30s", 30, rank=1)],
        }.items():
            said = self.said("report", self.save_all(name, ranks))
            self.assertIn("The processes had unlike windows", said)
            self.assertNotIn("The slowest", said)


if __name__ == "__main__":
    harness.main()
