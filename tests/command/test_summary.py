"""What the summary says of scopes, windows and telemetry. Merging finds the findings anew."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import harness
from harness import Json
from reports import MS, CommandTest, bucket_of, kernel_row, report_of, scope_row, with_device

SECOND = 1000 * MS


def with_scopes(*scopes: Json) -> Json:
    return {**report_of({"k": [MS]}), "scopes": list(scopes)}


def unentered(path: list[str], times: Sequence[int], **keys: object) -> Json:
    return {**scope_row(path, 0, times), "calls": None, "host_ns": None, **keys}


def repeated(path: list[str], times: Sequence[int], **keys: object) -> Json:
    ordered = sorted(times)
    return {
        **scope_row(path, sum(times), []),
        "calls": len(times),
        "p50_ns": ordered[(len(times) - 1) // 2],
        "p99_ns": ordered[-(len(times) // 100) - 1],
        "max_ns": ordered[-1],
        "histogram": [list(pair) for pair in sorted(Counter(map(bucket_of, times)).items())],
        **keys,
    }


def with_telemetry(**figures: object) -> Json:
    telemetry = {"source": "NVML", "covered_ns": 4 * SECOND, **figures}
    return with_device(report_of({"k": [3 * SECOND]}), telemetry=telemetry)


class SummaryTest(CommandTest):
    def summary(self, report: Json, *options: str) -> str:
        return self.said("report", self.save(report), *options)

    def findings(self, report: Json) -> dict[str, str]:
        return {row["kind"]: row["message"] for row in self.merged(self.save(report))["findings"]}


class Scopes(SummaryTest):
    def test_an_inferred_row_is_marked_and_its_users_scope_is_named(self) -> None:
        path = ["backward pass", "(other threads)"]
        report = with_scopes(
            {**scope_row(path[:1], SECOND, []), "file": "train.cpp", "line": 7},
            unentered(path, [MS], inferred=True, idle_ns=90 * MS),
        )
        report["kernels"] = [kernel_row("k" * 40, [MS])]
        report["kernels"][0]["scopes"][0]["path"] = path
        said = self.summary(report)
        self.assertRegex(said, r"\(other threads\) - - (n/a )?1 1.00 ms")
        self.assertIn("inferred to be for the scope above", said)
        self.assertIn("1.00 ms 1.00 ms backward pass", said)
        self.assertIn(
            "in backward pass (train.cpp:7) on other threads", self.findings(report)["idle"]
        )

    def test_a_row_that_only_replays_reach_has_no_calls(self) -> None:
        replayed = {**scope_row(["decode", "mlp"], 0, [MS]), "calls": 0}
        said = self.summary(with_scopes(scope_row(["decode"], MS, []), replayed))
        self.assertRegex(said, "mlp - - (n/a )?1 1.00 ms")
        self.assertIn("captured in a graph", said)

    def test_a_folded_row_is_explained(self) -> None:
        for numbered in (True, False):
            said = self.summary(
                with_scopes({**scope_row(["step #"], MS, [MS]), "numbered": numbered})
            )
            self.assertEqual("differ only in a number" in said, numbered)

    def test_over_a_tenth_of_gpu_time_without_a_scope_is_explained(self) -> None:
        for unscoped in (9, 12):
            scopes = unentered([], [unscoped * MS]), scope_row(["a"], MS, [(100 - unscoped) * MS])
            said = self.summary(with_scopes(*scopes))
            self.assertEqual("12% of GPU time has no scope" in said, unscoped == 12)
            self.assertNotIn("add scopes", said)

    def test_without_scopes_it_says_how_to_add_some(self) -> None:
        report = with_scopes(unentered([], [MS]))
        report["kernels"][0]["scopes"][0]["path"] = []
        said = self.summary(report)
        self.assertRegex(said, "GPUSCOPE_SCOPE.*Python.*NVTX")
        self.assertNotIn("mostly in", said)

    def test_long_names_keep_their_difference_and_all_cuts_nothing(self) -> None:
        names = [
            f"model.encoder.{'block.' * 20}{part}.projection.forward" for part in ("key", "value")
        ]
        report = with_scopes(*(scope_row([name], MS, [MS]) for name in names))
        self.assertRegex(self.summary(report), r"\.\.key\.\S*forward 1 .*\.\.value\.\S*forward 1 ")
        for name in names:
            self.assertIn(f"{name} 1 1.00 ms", self.summary(report, "--all"))


class Latency(SummaryTest):
    STALLED = [2 * MS] * 49 + [202 * MS]

    def test_the_repeated_scopes_with_most_time_are_listed(self) -> None:
        scopes = [repeated([f"s{i}"], [i * MS] * 199 + [2 * i * MS]) for i in range(1, 8)]
        report = with_scopes(*scopes, repeated(["once"], [9 * SECOND]))
        table = self.summary(report).split("p50 p99 max ")[1].split(" Kernel")[0]
        self.assertEqual(table.split()[::7], ["s2", "s3", "s4", "s5", "s6", "s7"])
        self.assertIn("s6 6.00 ms 6.00 ms 12.0 ms", table)
        self.assertIn("s1 1.00 ms 1.00 ms 2.00 ms", self.summary(report, "--all"))

    def test_a_stall_is_found_in_the_innermost_scope_that_holds_it(self) -> None:
        outer = repeated(["request"], [ns + MS for ns in self.STALLED])
        report = with_scopes(outer, repeated(["request", "decode"], self.STALLED))
        self.assertRegex(
            self.findings(report)["slow_calls"],
            r"^1 of 50 calls of request/decode took 202 ms, against a median of 2\.0\d ms.* 66%",
        )

    def test_noise_does_not_hide_a_stall(self) -> None:
        noisy = repeated(["request"], [MS // 10] * 35 + [4 * MS] * 14 + [200 * MS])
        self.assertIn("1 of 50 calls", self.findings(with_scopes(noisy))["slow_calls"])

    def test_a_minor_scope_needs_a_long_stall(self) -> None:
        steps = repeated(["step"], [SECOND] * 20)
        for ms in (50, 150):
            found = self.findings(with_scopes(steps, repeated(["log"], [MS] * 19 + [ms * MS])))
            self.assertEqual("slow_calls" in found, ms == 150)

    def test_what_is_no_stall(self) -> None:
        for why, scope in {
            "steady": repeated(["a"], [20 * MS] * 50),
            "two kinds of call": repeated(["a"], [MS] * 30 + [200 * MS] * 20),
            "too few calls to tell": repeated(["a"], [MS] * 4 + [200 * MS]),
            "a small share": repeated(["a"], [10 * MS] * 999 + [200 * MS]),
            "brief": repeated(["a"], [1000] * 49 + [5 * MS]),
            "compiling": repeated(["a"], self.STALLED, compile_ns=190 * MS),
        }.items():
            self.assertNotIn("slow_calls", self.findings(with_scopes(scope)), why)


class Windows(SummaryTest):
    def test_the_first_line_says_how_much_was_measured(self) -> None:
        window = {"window": "for=10ms,every=100ms", "window_count": 10, "measured_ns": 100 * MS}
        printed = self.gpuscope("report", self.save({**report_of({"k": [MS]}), **window})).stdout
        self.assertTrue(printed.splitlines()[0].endswith("1.00 s | measured 100 ms in 10 windows"))
        self.assertIn("with the window for=10ms,every=100ms", printed)


class Telemetry(SummaryTest):
    def test_one_line_has_what_was_read(self) -> None:
        report = with_telemetry(
            energy_joules=1250.0,
            mean_power_watts=312.4,
            mean_clock_mhz=1755.0,
            max_temperature_c=71.0,
            throttled_ns={"power": 0, "thermal": 0},
            absent=[{"keys": ["sm_active_percent"], "cause": "it needs Hopper"}],
        )
        said = self.summary(report)
        self.assertIn("Whole GPU: 1.25 kJ, 312 W, 1755 MHz, up to 71 C, not throttled Scope", said)
        self.assertIn("no sm_active_percent: it needs Hopper", said)
        self.assertFalse({"throttled", "shared_device"} & set(self.findings(report)))
        self.assertIn(
            "Whole GPU: up to 71 C Scope", self.summary(with_telemetry(max_temperature_c=71.0))
        )

    def test_throttling_is_in_the_line_by_cause(self) -> None:
        said = self.summary(with_telemetry(throttled_ns={"power": 3 * SECOND, "thermal": SECOND}))
        self.assertIn("Whole GPU: power-throttled 75%, heat-throttled 25%", said)

    def test_a_shared_device_is_a_finding(self) -> None:
        said = self.findings(with_telemetry(other_processes=2))["shared_device"]
        self.assertIn("shared with 2 other processes", said)

    def test_larger_stakes_do_not_crowd_these_findings_out(self) -> None:
        report = with_telemetry(throttled_ns={"power": SECOND}, other_processes=1)
        report["scopes"] = [repeated(["request"], Latency.STALLED, idle_ns=3 * SECOND)]
        self.assertEqual(set(self.findings(report)), {"shared_device", "throttled", "slow_calls"})

    def test_the_verdict_on_the_whole_device_and_its_errors(self) -> None:
        verdict = {"limit": "memory_bound", "evidence": ["memory at 80% of peak"], "advice": "fuse"}
        error: Json = {"backend": "cuda", "call": "Xid", "code": 79, "kind": "device", "device": 0}
        ecc: Json = {**error, "call": "ECC", "code": 0, "code_name": "a corrected memory error"}
        errors = [{**ecc, "count": 2}, {**error, "count": 1}]
        said = self.summary({**with_telemetry(verdict=verdict), "errors": errors})
        self.assertIn(
            "GPU 0 as a whole, by its telemetry: memory-bound (memory at 80% of peak)", said
        )
        self.assertIn("error: GPU 0 reported Xid 79", said)
        self.assertIn("Also: GPU 0 reported a corrected memory error (ECC), 2 times", said)


if __name__ == "__main__":
    harness.main()
