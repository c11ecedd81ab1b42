"""Rows of other threads, of graphs and of numbered names in CSV, merge and compare."""

from __future__ import annotations

import harness
from harness import Json
from reports import MS, CompareTest, report_of, scope_row


def training(steps: int, kernel_ms: int = 10, rank: int | None = None, wait_ms: int = 0) -> Json:
    """Another thread launches the kernel of each step."""
    times = [kernel_ms * MS] * steps
    report = report_of({"solve": times}, rank)
    work = {**scope_row(["step", "(other threads)"], 0, times), "calls": None, "host_ns": None}
    report["scopes"] = [
        {**scope_row(["step"], 50 * MS * steps, []), "calls": steps},
        {**work, "inferred": True, "wait_ns": wait_ms * MS * steps},
    ]
    return report


def serving(replays: int, captures: int, kernel_ms: int = 10) -> Json:
    """Each call of "decode" replays a graph, in whose capture "attention" was entered."""
    times = [kernel_ms * MS] * replays
    report = report_of({"solve": times})
    report["scopes"] = [
        {**scope_row(["decode"], MS * replays, []), "calls": replays},
        {**scope_row(["decode", "attention"], MS * captures, times), "calls": captures},
    ]
    return report


class OtherThreads(CompareTest):
    def test_a_merge_keeps_the_mark_and_invents_no_calls(self) -> None:
        job = self.save_all("job", [training(10, rank=rank) for rank in range(2)])
        row = self.merged(job)["scopes"][1]
        figures = [row[key] for key in ("inferred", "calls", "host_ns", "kernel_count")]
        self.assertEqual(figures, [True, None, None, 20])

    def test_their_work_is_judged_per_call_of_the_scope_that_it_is_for(self) -> None:
        self.compare([training(10)], [training(30)], 0, "--per-call")
        statuses = self.statuses([training(10)], [training(30, 20)], 1, "--per-call")
        self.assertEqual(statuses["scope_gpu step/(other threads)"], "regression")
        self.assertNotIn("scope_host step/(other threads)", statuses)

    def test_their_waits_are_not_taken_from_the_host_time(self) -> None:
        self.compare([training(10, wait_ms=30)], [training(10)], 0)


class Graphs(CompareTest):
    def test_more_replays_are_no_regression(self) -> None:
        for old, new in ((0, 0), (1, 1), (2, 3)):
            self.compare([serving(100, old)], [serving(400, new)], 0, "--per-call")

    def test_a_slower_replay_is_found(self) -> None:
        for captures, path in ((0, "decode/attention"), (1, "decode")):
            sides = [serving(100, captures)], [serving(400, captures, 20)]
            self.assertEqual(
                self.statuses(*sides, 1, "--per-call")[f"scope_gpu {path}"], "regression"
            )


if __name__ == "__main__":
    harness.main()
