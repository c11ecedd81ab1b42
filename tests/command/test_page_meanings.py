"""The HTML page means what the summary does, and accounts for time as it does."""

from __future__ import annotations

import json
import re

from harness import Json
from pages import KERNELS, PageTest, main
from reports import (
    MS,
    STORED,
    as_failed,
    as_process,
    report_of,
    with_device,
    with_latency,
    with_telemetry,
    with_unseen_work,
    without_gpu,
)
from test_scope_kinds import training

IDLE = {"host_ns": 10 * MS, "queued_ns": 4 * MS, "brief_ns": 0, "startup_ns": 0}


def busy_report(**keys: object) -> Json:
    """The device is busy for 180 ms of 200, in a run of 1 s."""
    report = with_device(report_of({"k": [180 * MS]}), span_ns=200 * MS, idle=IDLE)
    return {**report, "measured_ns": 1000 * MS, "wait_ns": 150 * MS, **keys}


class Meanings(PageTest):
    def table(self, section: str) -> list[dict[str, str]]:
        headings = self.shown(f"{section} th")
        rows = self.browser.each(f"{section} tbody tr", "Array.from(e.cells, (c) => c.textContent)")
        return [dict(zip(headings, row)) for row in rows]

    def test_gpu_time_is_that_of_kernels_everywhere(self) -> None:
        report = report_of({"k": [30 * MS]})
        report["scopes"][0].update(copy_count=1, copy_bytes=9, copy_ns=10 * MS, peak_bytes=2000)
        self.open(report)
        step = self.table("#scopes")[0]
        self.assertEqual((step["GPU time"], step["Transfers"]), ("30.0 ms", "10.0 ms"))
        self.assertEqual(self.shown("#flame h2"), ["Kernels and transfers by scope"])
        self.assertEqual(
            self.browser.each(".flame .scope", "e.title")[0],
            "40.0 ms, 100% (GPU time 30.0 ms, transfers 10.0 ms): step",
        )

    def test_the_scopes_have_the_columns_of_the_summary(self) -> None:
        self.open(json.loads(STORED.read_bytes()))
        lines = self.gpuscope("report", STORED).stdout.split("\nScope ")[1].split("\n\n")[0]
        headings, *rows = (re.split(" {2,}", line.strip()) for line in lines.splitlines())
        self.assertEqual(
            [
                [row[h[0].upper() + h[1:]] for h in ["Scope", *headings]]
                for row in self.table("#scopes")
            ],
            rows,
        )

    def test_kernels_have_the_names_that_they_have_in_the_text(self) -> None:
        kernels = {f"void {'a' * 20}{i}{'b' * 25}(int)": [(9 - i) * MS] for i in range(3)}
        self.open(report_of(kernels))
        said = self.said("report", self.reports, "--all")
        for name, total in zip(self.shown(f"{KERNELS} .name"), ("9.00", "8.00", "7.00")):
            self.assertIn(f"{name} 1 {total} ms", said)

    def test_latency_and_rows_without_calls(self) -> None:
        report = training(100)
        report["scopes"][0] = with_latency(report["scopes"][0], [MS] * 98 + [9 * MS, 20 * MS])
        self.open(report)
        columns = ("Scope", "Calls", "p50", "p99", "Max", "GPU time")
        self.assertEqual(
            ["|".join(row[column] for column in columns) for row in self.table("#scopes")],
            ["step|100|1.00 ms|9.00 ms|20.0 ms|1.00 s", "(other threads) inferred|-|-|-|-|1.00 s"],
        )

    def test_families_are_summed_and_no_name_is_cut(self) -> None:
        long_name = "_".join(f"word{n}" for n in range(120))
        self.open(report_of({long_name: [4 * MS], "sgemm_a": [3 * MS], "sgemm_b": [3 * MS]}))
        self.assertEqual(self.shown("#families span"), ["matrix product 60%", "other 40%"])
        everything = self.browser.each("main")[0]
        self.assertEqual(everything.count("word0"), everything.count(long_name))
        self.assert_page_is_sound()

    def test_telemetry_is_drawn_where_it_was_read(self) -> None:
        samples = [
            {
                "end_ns": end * 1000 * MS,
                "covered_ns": 1000 * MS,
                "power_watts": watts,
                "throttled_percent": throttled,
            }
            for end, watts, throttled in ((1, 100, 0), (2, 400, 100), (4, 200, 0))
        ]
        absent = [{"keys": ["sm_active_percent"], "cause": "the GPU is too old"}]
        report = with_telemetry(report_of({"k": [MS]}), samples=samples, absent=absent)
        self.open(
            {
                **without_gpu(report),
                "devices": with_device(report, busy_ns=None, span_ns=None)["devices"],
            },
            width=400,
        )
        self.assertEqual(self.shown(".chart > p:not(.axis)"), ["Power 100 to 400 W"])
        self.assertEqual(
            self.browser.each(".chart path", "e.getAttribute('d')"),
            ["M0.0 75.0H250.0L250.0 0.0H500.0M750.0 50.0H1000.0"],
        )
        shading = self.browser.each(".chart rect", "Number(getComputedStyle(e).fillOpacity) > 0")
        self.assertEqual(shading, [False, True, False])
        self.assertIn("the GPU is too old", self.shown("#telemetry .absent")[0])
        self.assertEqual(self.browser.each(".tiles dd:not(.detail)")[1:], ["n/a"] * 5)
        self.assert_page_is_sound()

    def test_the_two_occupancies_are_told_apart(self) -> None:
        self.open(json.loads(STORED.read_bytes()))
        self.assertRegex(
            self.browser.each(".details")[1], "estimate is over the whole GPU.* that had work"
        )

    def test_the_roofline_has_the_largest_scopes(self) -> None:
        report = report_of({**{f"tiny{i}": [MS] for i in range(24)}, "main": [900 * MS]})
        for scope in report["scopes"][1:]:
            scope.update(declared_bytes=1e6, declared_flops=1e6)
        self.open(report)
        points = self.shown("#roofline li b")
        self.assertEqual((len(points), points[0]), (24, "step/main"))
        self.assertIn("1 with less", self.shown("#roofline")[0])

    def test_each_ending_has_its_own_words(self) -> None:
        report = report_of({"k": [MS]})
        for ended, chip, tile in (
            (as_failed(report), "failed with _exit", "start to _exit"),
            (as_process(report, ended_by="_exit"), "finished", "start to _exit"),
            (as_process(report, ended_by="exec"), "finished", "start to exec"),
            (report, "finished", "start to finish"),
        ):
            self.open(ended)
            self.assertEqual(self.shown("header .chips span")[0], chip)
            self.assertEqual(self.shown(".tiles .detail")[0], tile)
            self.assertNotRegex(self.shown("main")[0], "signal|snapshot")
        self.open(as_failed(report), as_process(report, pid=7))
        self.assertEqual(
            [row["Ending"] for row in self.table("#processes")], ["failed", "finished"]
        )
        self.assertNotRegex(self.shown("main")[0], "signal|snapshot")


class TimeAccount(PageTest):
    def test_a_whole_run(self) -> None:
        self.open(busy_report())
        self.assertEqual(
            self.shown("#time li"),
            [
                "busy 180 ms 90%",
                "idle for the host 10.0 ms 5%",
                "idle between queued work 4.00 ms 2%",
                "idle, other 6.00 ms 3%",
                "waiting for the GPU 150 ms 15%",
                "not waiting 850 ms 85%",
            ],
        )
        self.assertNotRegex(self.shown("main")[0], "[Mm]easured 1|paused|held|Compiling")

    def test_shares_are_of_the_measured_time(self) -> None:
        paused = with_device(busy_report(measured_ns=200 * MS), paused_ns=700 * MS)
        for copies, measured in ((1, "200 ms of 1.00 s"), (2, "400 ms of 2.00 s")):
            self.open(*[paused] * copies)
            self.assertRegex(self.shown("#time li")[-2], "^waiting for the GPU .* 75%$")
            self.assertIn("leaving out 700 ms paused", self.shown(".split p")[0])
            self.assertIn(f"Measured {measured}", self.shown(".notice")[-1])

    def test_windows_are_told_in_the_words_of_the_summary(self) -> None:
        report = busy_report(measured_ns=200 * MS, window="for=100ms,every=600ms", window_count=2)
        self.open(with_device(report, paused_ns=500 * MS))
        said = self.said("report", self.reports)
        self.assertRegex(self.shown(".notice")[0], "^Measured 200 ms .* for=100ms,every=600ms")
        self.assertEqual(self.shown(".tiles .detail")[0], "measured 200 ms in 2 windows")
        for shown in (self.shown(".notice")[0], self.shown(".tiles .detail")[0]):
            self.assertIn(shown, said)
        self.assertIn("leaving out 500 ms outside the windows", self.shown(".split p")[0])

    def test_hold_ups_and_compilation_are_stated(self) -> None:
        report = busy_report(held_up_ns=300 * MS, compile_ns=400 * MS)
        report["scopes"][1].update(compile_count=2, compile_ns=400 * MS)
        self.open(with_device(report, held_up_ns=290 * MS))
        self.assertIn("leaving out 290 ms held up by gpuscope", self.shown(".split p")[0])
        self.assertIn("gpuscope held the program up for 300 ms", self.shown(".notice")[0])
        self.assertIn("compiling 400 ms 40%", self.shown("#time li"))
        column = self.shown("#scopes th").index("Compiling") + 1
        self.assertEqual(self.shown(f"#scopes td:nth-child({column})"), ["400 ms"] * 2)

    def test_unseen_work_is_not_called_idle(self) -> None:
        unseen = with_unseen_work(busy_report())
        self.open(unseen)
        self.assertEqual(
            self.shown("#time li")[:2],
            ["busy at least 180 ms 90%", "idle or running unseen work 20.0 ms 10%"],
        )
        self.assertEqual(
            self.shown(".tiles dt")[1:5],
            [f"{name}, at least" for name in ("GPU busy", "Kernel time", "Launches", "Copied")],
        )
        self.assertNotIn("GPU idle", self.shown("#scopes th"))
        self.open(unseen, as_process(busy_report(), pid=7))
        self.assertEqual(
            self.shown("#processes td:nth-last-child(2)"), ["at least 180 ms", "180 ms"]
        )

    def test_nothing_is_idle_without_idle_figures(self) -> None:
        self.open(with_device(busy_report(), idle=None))
        self.assertEqual(self.shown("#time li")[1], "not accounted for 20.0 ms 10%")
        self.assertNotIn("idle", self.shown("main")[0])

    def test_a_device_without_a_span_is_in_no_share(self) -> None:
        self.open(busy_report(), as_process(with_device(busy_report(), span_ns=None), pid=7))
        self.assertEqual(self.shown(".tiles > div")[1], "GPU busy 90% 180 ms of 200 ms")

    def test_the_counter_samples_of_an_old_report_are_not_called_idle(self) -> None:
        self.open(json.loads(STORED.read_bytes()))
        self.assertIn("idle or held up by gpuscope 1.13 s 87%", self.shown("#time li"))
        self.assertIn("counter samples", self.shown(".notice")[0])


if __name__ == "__main__":
    main()
