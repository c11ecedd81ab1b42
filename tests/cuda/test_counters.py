"""Hardware counters, over a stand-in that insists on the range profiler's order of calls."""

from __future__ import annotations

import re
import unittest

import harness
import staging
from harness import NOTHING_LOST, Json
from staging import counted, run_cuda

FULL = "gx=10000 bx=256 gpu__time_duration=1000 sm__cycles_active=99 sm__warps_active=80"
WORK = f"launch name=k ns=10 times=12 {FULL} dram__bytes=5; sync"
QUIET = f"{FULL} dram__throughput=3 sm__issue_active=2 sm__pipe_tensor_cycles_active=0"


def values(kernel: Json, shape: int = 0) -> dict[str, float]:
    return {row["name"]: row["value"] for row in kernel["shapes"][shape].get("counters", [])}


class Counters(unittest.TestCase):
    def test_values_reach_their_kernel_shape_and_scope(self) -> None:
        for settings in ("", "shuffle", "profiler_zeroes_times"):
            result = counted(
                """enter name=a; launch name=k ns=30 gx=2 times=6 dram__bytes=100; leave
                enter name=b; launch name=k ns=10 gx=1 times=6 dram__bytes=100
                launch name=m times=4 dram__bytes=7 l1tex__t_sector_hit_rate=50; leave""",
                settings,
            )
            kernel = result.kernel("k")
            self.assertEqual(
                [kernel[k] for k in ("count", "timed_count", "total_ns")], [12, 8, 160]
            )
            expected = {
                "name": "memory_bytes",
                "metric": "dram__bytes.sum",
                "value": 100,
                "samples": 2,
            }
            self.assertEqual([shape["counters"] for shape in kernel["shapes"]], [[expected]] * 2)
            self.assertEqual(values(result.kernel("m")), {"memory_bytes": 7, "l1_hit_percent": 50})
            self.assertEqual([result.scope(s)["estimated_memory_bytes"] for s in "ab"], [600, 628])
            self.assertEqual(
                (len(result.report["kernels"]), result.report["lost"]), (2, NOTHING_LOST)
            )
            self.assertEqual(result.capability("cuda.counters")["state"], "ok")
            self.assertRegex(result.stderr, r"Estimates +sampled DRAM traffic\na +600 B")

    def test_declared_rates_allow_for_the_launches_that_were_not_timed(self) -> None:
        result = counted("enter name=a; declare bytes=4000; launch name=k ns=1000 times=4")
        self.assertEqual(result.scope("a")["timed_count"], 2)
        self.assertRegex(result.stderr, r"\na +1.00 GB/s")

    def test_verdicts(self) -> None:
        cases = {
            "memory_bound": f"{FULL} dram__throughput=85 sm__issue_active=10",
            "compute_bound": f"{FULL} dram__throughput=20 sm__issue_active=90",
            "latency_bound": f"{QUIET} sm__pipe_fp64_cycles_active=0",
            "unclear": f"{FULL} dram__throughput=50 sm__issue_active=45",
            "too_small": "gx=3 dram__throughput=0 sm__issue_active=0 gpu__time_duration=0",
        }
        result = counted(
            ";".join(f"launch name={name} times=4 {how}" for name, how in cases.items())
        )
        self.assertEqual(
            {name: result.kernel(name)["verdict"]["limit"] for name in cases}, {n: n for n in cases}
        )
        self.assertIn(
            "compute_bound: compute-bound (memory at 20% of peak, compute active 90%, occupancy 80%); do less",
            result.text,
        )

    def test_slow_fp64_units_are_counted_by_their_instructions(self) -> None:
        result = counted(
            f"""launch name=double times=3 {QUIET} sm__inst_executed_pipe_fp64=88
            launch name=single times=3 {QUIET} sm__inst_executed_pipe_fp64=0""",
            "chip=GA102",
        )
        self.assertEqual(result.kernel("double")["verdict"]["limit"], "compute_bound")
        self.assertIn("FP64 units 88%", result.kernel("double")["verdict"]["evidence"])
        self.assertEqual(result.kernel("single")["verdict"]["limit"], "latency_bound")

    def test_units_that_were_not_measured_are_not_taken_for_idle(self) -> None:
        work = f"launch name=k times=3 {QUIET} sm__inst_executed_pipe_fp64=0"
        no_tensor = "duration_ns memory_percent compute_active_percent fp64_active_percent"
        for result, unmeasured in (
            (counted(work, "chip=TU106"), "FP64 units"),
            (counted(f"{work} lts__t_sectors=100000", "chip=TU106"), "FP64 units"),
            (counted(work, "chip=GA10B integrated=1"), "memory"),
            (
                counted(f"{work} sm__pipe_fp64_cycles_active=0", GPUSCOPE_METRICS=no_tensor),
                "tensor units",
            ),
        ):
            with self.subTest(unmeasured):
                self.assertEqual(result.kernel("k")["verdict"]["limit"], "unclear")
                self.assertIn(f"{unmeasured} not measured", result.text)

    def test_a_grid_that_nearly_fills_the_gpu_is_not_too_small(self) -> None:
        sizes = (16, 66, 98, 99, 120, 128, 132)
        result = run_cuda(
            ";".join(f"launch name=k{size} gx={size} bx=384 ns={size}0000" for size in sizes),
            "units=132",
        )
        small = [size for size in sizes if "verdict" in result.kernel(f"k{size}")]
        self.assertEqual(small, [16, 66, 98])
        self.assertNotIn("too small", result.text)

    def test_an_integrated_gpu_has_no_peak_bandwidth(self) -> None:
        result = run_cuda("enter name=a; declare bytes=1000000; launch ns=1000", "integrated=1")
        self.assertNotIn("peak_bytes_per_second", result.report["devices"][0]["limits"])
        self.assertIn("a 1.00 TB/s", result.text)
        self.assertNotIn("of peak", result.text)

    def test_an_availability_image_that_cannot_be_read_is_done_without(self) -> None:
        result = counted(WORK, "unreadable_availability")
        self.assertEqual(values(result.kernel("k")).get("memory_bytes"), 5)
        self.assertEqual(result.capability("cuda.counters")["state"], "ok")

    def test_the_share_of_peak_is_worked_out_where_the_chip_does_not_give_it(self) -> None:
        result = counted(f"launch name=k times=3 {FULL} dram__bytes=1600000 sm__issue_active=1")
        self.assertEqual(result.kernel("k")["verdict"]["evidence"][0], "memory at 80% of peak")

    def test_each_kernel_without_counters_says_why(self) -> None:
        result = counted(
            f"""{WORK}; launch name=once; launch name=ncclAllReduce times=3; launch name=skip times=3; sync
            plan name=built; plan name=built; graph; begin_capture stream=1
            launch name=captured stream=1 times=3; end_capture stream=1; graph""",
            GPUSCOPE_FILTER="k, once; nccl*,captured",
        )
        reasons = {k["name"]: k.get("no_counters", "") for k in result.report["kernels"]}
        self.assertEqual(reasons.pop("k"), "")
        for name, word in (
            ("once", "only once"),
            ("ncclAllReduce", "collective"),
            ("skip", "FILTER"),
            ("captured", "captured"),
            ("built", "graphs"),
        ):
            self.assertIn(word, reasons[name])
            self.assertIn(f"No counters for {name}: {reasons[name]}", result.text)

    def test_the_number_of_samples_is_bounded(self) -> None:
        result = counted(";".join(f"launch name=k{i} times=3 dram__bytes=1" for i in range(130)))
        self.assertIn("limit of 256", result.kernel("k129")["no_counters"])
        self.assertEqual(result.kernel("k129")["timed_count"], 3)

    def test_chosen_metrics_are_split_over_launches_and_bad_ones_named(self) -> None:
        chosen = " 'DRAM__bytes.sum; smsp__inst_executed.sum,dram__byte.sum lts__t_sectors sm__throughput.avg.pct_of_peak_sustained_elapsed'"
        result = counted(
            "launch name=k times=9 dram__bytes=3 smsp__inst_executed=4", GPUSCOPE_METRICS=chosen
        )
        self.assertEqual(
            values(result.kernel("k")), {"memory_bytes": 3, "smsp__inst_executed.sum": 4}
        )
        self.assertEqual(result.kernel("k")["timed_count"], 5)
        self.assertIn("dram__bytes.sum 3; smsp__inst_executed.sum 4", result.text)
        reason = result.reason("cuda.counters")
        self.assertEqual(
            (result.capability("cuda.counters")["state"], reason["code"]),
            ("partial", "counters.bad_metric"),
        )
        typo, no_ending, too_many_passes = reason["evidence"]
        self.assertIn("no metric dram__byte.sum; near matches: dram__bytes.sum", typo)
        self.assertIn("lts__t_sectors exists, with an ending", no_ending)
        self.assertIn("needs 5 passes", too_many_passes)

    def test_a_failure_at_any_call_costs_only_the_counters(self) -> None:
        declarations = (harness.ROOT / "include/gpuscope/detail/cuda/abi/profiler.hpp").read_text()
        calls = [*re.findall(r"X\((cupti\w+),", declarations), "cuptiGetDeviceId"]
        self.assertGreater(len(calls), 20)
        for call in calls:
            for nth in (1, 2) if "Range" in call or "Evaluate" in call else (1,):
                with self.subTest(call, nth=nth):
                    result = counted(
                        f"{WORK}; device_reset; launch name=m times=3", f"fail={call}:7:{nth}"
                    )
                    kernel = result.kernel("k")
                    self.assertEqual(
                        (kernel["count"], kernel["max_ns"], result.capability()["state"]),
                        (12, 10, "ok"),
                    )
                    self.assertGreaterEqual(kernel["timed_count"], 10)
                    if call in ("cuptiProfilerHostDeinitialize", "cuptiProfilerHostGetBaseMetrics"):
                        self.assertEqual(result.capability("cuda.counters")["state"], "ok")
                        continue
                    self.assertIn(
                        f"{call} returned 7", result.reason("cuda.counters")["evidence"][0]
                    )
                    if nth == 2:
                        self.assertEqual(values(kernel)["memory_bytes"], 5)

    def test_a_burst_of_samples_shares_one_session(self) -> None:
        burst = ";".join(f"launch name=k{i} times=5 dram__bytes={i}" for i in (1, 2, 3))
        for between, sessions in (
            ("sync", 1),
            ("sleep ms=1100", 2),
            ("begin_capture stream=1; end_capture stream=1", 2),
            ("gate stream=1; open_gates; sync", 2),
        ):
            with self.subTest(between):
                script = f"{burst}; {between}; {WORK}; finish; quit"
                result = run_cuda(script, "count_sessions", {"GPUSCOPE": "counters"}, compare=False)
                self.assertEqual(result.stdout, "session opened\nsession closed\n" * sessions)
                read = [values(result.kernel(f"k{i}"))["memory_bytes"] for i in (1, 2, 3)]
                self.assertEqual((read, result.kernel("k2")["timed_count"]), ([1, 2, 3], 3))

    def test_a_session_that_cannot_be_reused_costs_one_sample(self) -> None:
        result = counted(f"{WORK}; launch name=m times=4 dram__bytes=7", "single_use")
        samples = [result.kernel(name)["shapes"][0]["counters"][-1]["samples"] for name in "km"]
        self.assertEqual((samples, result.capability("cuda.counters")["state"]), ([1, 2], "ok"))

    def test_a_sample_of_more_than_one_kernel_is_discarded(self) -> None:
        result = counted(WORK, "extra_range")
        self.assertEqual(
            (values(result.kernel("k")), result.reason("cuda.counters")["code"]), ({}, "unknown")
        )

    def test_sampling_stops_if_other_kernels_lose_their_times(self) -> None:
        script = f"{WORK}; launch name=late start=5 ns=-1; device_reset; launch name=m times=4 dram__bytes=1"
        result = counted(script)
        self.assertEqual(
            (result.reason("cuda.counters")["code"], result.kernel("m")["timed_count"]),
            ("counters.stopped", 4),
        )

    def test_a_refused_launch_under_the_profiler(self) -> None:
        result = counted(
            "launch name=k; launch name=k bx=2048; launch name=k times=3 dram__bytes=9"
        )
        self.assertEqual(values(result.kernel("k")), {"memory_bytes": 9})
        self.assertEqual(result.capability("cuda.counters")["state"], "ok")


if __name__ == "__main__":
    staging.main()
