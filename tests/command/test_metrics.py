"""report --prometheus."""

from __future__ import annotations

import json
import unittest

import harness
from harness import Json
from prometheus import PROMTOOL, Series, by_label, complaints_of_promtool, parse
from reports import (
    HOSTILE_NAMES,
    MS,
    STORED,
    CommandTest,
    as_process,
    as_shown,
    kernel_row,
    report_of,
    report_with_every_key,
    with_telemetry,
    without_gpu,
)

NAMES = [*HOSTILE_NAMES, "back\\slash\\", 'a"} 1\nfake_metric{b="c']


class Metrics(CommandTest):
    def metrics(self, *reports: Json) -> dict[str, Series]:
        folder = self.save_all(str(len(reports)), reports)
        return parse(self.gpuscope("report", folder, "--prometheus").stdout)

    def test_figures_are_in_base_units_and_labelled_by_process(self) -> None:
        metrics = self.metrics(*(report_of({"solve": [MS * (r + 1)] * 3}, r) for r in range(2)))
        self.assertEqual([name for name in metrics if not name.startswith("gpuscope_")], [])
        for name in ("gpuscope_kernel_seconds_total", "gpuscope_device_busy_seconds_total"):
            self.assertEqual(by_label(metrics[name], "rank"), {"0": 0.003, "1": 0.006})
        calls = by_label(metrics["gpuscope_scope_calls_total"], "scope")
        self.assertEqual(calls, {"step": 1, "step/solve": 1})

    def test_what_was_not_measured_has_no_series(self) -> None:
        metrics = self.metrics(without_gpu(report_of({"solve": [MS]})))
        self.assertEqual([n for n in metrics if "kernel" in n or "device" in n or "error" in n], [])
        self.assertEqual(
            by_label(metrics["gpuscope_capability_info"], "reason"), {"cuda.no_driver": 1}
        )

    def test_containers_with_one_name_and_pid_stay_apart(self) -> None:
        report = report_of({"solve": [MS]})
        metrics = self.metrics(*(as_process(report, run=run) for run in "abc"))
        self.assertEqual(len(metrics["gpuscope_kernel_calls_total"]), 3)

    def test_names_stay_text(self) -> None:
        long_names = ["x" * 5000 + ending for ending in "ab"]
        metrics = self.metrics(report_of({name: [MS] for name in NAMES + long_names}))
        names = set(by_label(metrics["gpuscope_kernel_calls_total"], "kernel"))
        cut = names - {as_shown(name).replace("\\x0a", "\n") for name in NAMES}
        self.assertEqual((len(names), len(cut)), (len(NAMES) + 2, 2))
        self.assertLess(max(map(len, cut)), 2048)

    def test_the_lightest_kernels_are_summed_past_the_limit(self) -> None:
        def with_kernels(count: int, rank: int) -> Json:
            kernels = [
                {"device": 0, "name": f"k{n}", "count": 1, "total_ns": n + 1} for n in range(count)
            ]
            return {**report_of({}, rank), "kernels": [*kernels, kernel_row("big", [MS])]}

        calls = self.metrics(with_kernels(10_100, 0), with_kernels(9, 1))[
            "gpuscope_kernel_calls_total"
        ]
        self.assertEqual((len(calls), sum(value for _, value in calls)), (10_000, 10_111))
        first = by_label([row for row in calls if row[0]["rank"] == "0"], "kernel")
        self.assertEqual([first.get(name) for name in ("big", "k0", "(other)")], [1, None, 112])

    def test_telemetry_is_of_the_device_and_gauges_are_recent(self) -> None:
        samples = [{"end_ns": n * MS, "covered_ns": MS, "clock_mhz": 900.0 * n} for n in (1, 2)]
        throttled = {"power": 4000 * MS}
        report = with_telemetry(report_of({"a": [MS]}), samples=samples, throttled_ns=throttled)
        metrics = self.metrics(report)
        for name, label, expected in (
            ("energy_joules_total", "uuid", {"GPU-1": 3000}),
            ("throttled_seconds_total", "cause", {"power": 4}),
            ("clock_hertz", "uuid", {"GPU-1": 1.8e9}),
        ):
            self.assertEqual(by_label(metrics[f"gpuscope_device_{name}"], label), expected)
        self.assertNotIn("gpuscope_device_sm_active_ratio", metrics)

    def test_the_docs_list_every_metric(self) -> None:
        docs = (harness.ROOT / "docs/watch.md").read_text()
        for name in self.metrics(report_with_every_key()):
            self.assertIn(f"`{name.removeprefix('gpuscope_')}`", docs)

    @unittest.skipUnless(PROMTOOL, "needs promtool, from Debian's prometheus")
    def test_promtool_accepts_them(self) -> None:
        hostile = as_process(report_of({name: [MS] for name in NAMES}), host=NAMES[-1])
        ranks = self.save_all("job", [report_of({"a": [MS]}, rank) for rank in range(2)])
        reports = [hostile, report_with_every_key(NAMES[-1]), json.loads(STORED.read_bytes())]
        folder = self.save_all("all", [*reports, self.merged(ranks)])
        printed = self.gpuscope("report", folder, "--prometheus").stdout
        self.assertIn("gpuscope_device_power_watts", parse(printed))
        self.assertEqual(complaints_of_promtool(printed), "")
        self.assertNotEqual(complaints_of_promtool(printed + 'a{b="\\q"} 1\n'), "")


if __name__ == "__main__":
    harness.main()
