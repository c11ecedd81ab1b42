"""Rows of other threads, of graphs and of numbered names in CSV, merge and compare."""

from __future__ import annotations

import harness
from harness import Json
from reports import MS, CompareTest, report_of, rows_of, scope_row, with_latency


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


def counting(steps: int, kernel_ms: int = 10, rank: int | None = None) -> Json:
    """Each step has a name of its own, and from twenty on they are folded."""
    report = report_of({"solve": [kernel_ms * MS] * steps}, rank)
    names = {f"step {n}": 1 for n in range(steps)} if steps < 20 else {"step #": steps}
    report["scopes"], report["kernels"][0]["scopes"] = [], []
    for name, calls in names.items():
        outer = with_latency(scope_row([name], 0, []), [MS] * calls)
        inner = scope_row([name, "solve"], MS * calls, [kernel_ms * MS] * calls)
        report["scopes"] += [{**outer, "numbered": calls > 1}, {**inner, "calls": calls}]
        place = {"path": inner["path"], "count": calls, "total_ns": inner["kernel_ns"]}
        report["kernels"][0]["scopes"].append(place)
    return report


class Numbered(CompareTest):
    def test_what_one_rank_has_folded_is_folded_in_all(self) -> None:
        short = self.merged(self.save_all("short", [counting(5, rank=r) for r in range(2)]))
        whole = self.merged(self.save_all("job", [short, counting(30, rank=2)]))
        outer, inner = whole["scopes"]
        self.assertEqual([outer[k] for k in ("path", "numbered", "calls")], [["step #"], True, 40])
        self.assertEqual(sum(count for _, count in outer["histogram"]), 40)
        times = [share["kernel_ns"] // MS for share in inner["by_process"]]
        self.assertEqual(times, [50, 50, 300])
        places = [place["path"] for kernel in whole["kernels"] for place in kernel["scopes"]]
        self.assertEqual(places, [["step #", "solve"]] * 3)

    def test_a_short_run_is_compared_with_a_folded_one(self) -> None:
        statuses = self.statuses([counting(10)], [counting(40, 20)], 1, "--per-call")
        self.assertEqual(statuses["scope_gpu step #/solve"], "regression")
        self.assertFalse({"appeared", "vanished"} & set(statuses.values()))


class OtherThreads(CompareTest):
    def test_csv_says_why_the_row_has_no_calls(self) -> None:
        table = self.gpuscope("report", self.save(training(10)), "--table", "scopes").stdout
        outer, inner = rows_of(table)
        self.assertEqual((outer["inclusive_kernel_ns"], inner["calls"]), (str(100 * MS), ""))
        self.assertIn("inferred", inner["note"])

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
