"""Outside a window and in a pause, CUPTI's tracing is really off."""

from __future__ import annotations

import unittest

import staging
from harness import NOTHING_LOST, Run
from staging import run_cuda

OFF = "pause; await_tracing_off;"


def run(script: str, stand_in: str = "", **env: str) -> Run:
    return run_cuda(script, stand_in, env, compare=False)


def counts(result: Run) -> dict[str, int]:
    return {row["name"]: row["count"] for row in result.report["kernels"]}


class Switching(unittest.TestCase):
    def test_counts_are_exact_around_a_pause(self) -> None:
        result = run(
            f"""launch name=a times=3; {OFF} launch name=b times=5; blocking_copy bytes=8
            print_tracing; resume; enter name=s; launch name=c times=7; leave; sync; print_tracing
            {OFF} launch name=b; blocking_copy bytes=8"""
        )
        self.assertEqual(result.stdout, "no records, no callbacks\nrecords, callbacks\ndone\n")
        self.assertEqual(counts(result), {"a": 3, "c": 7})
        self.assertEqual((result.scope("s")["kernel_count"], result.report["copies"]), (7, []))
        self.assertEqual(
            (result.report["lost"], result.capability()["state"]), (NOTHING_LOST, "ok")
        )

    def test_work_that_outlasts_its_window_is_collected(self) -> None:
        result = run(f"launch name=a ns=5000 real_ms=2500; {OFF} sync")
        self.assertEqual(result.kernel("a")["total_ns"], 5000)

    def test_allocations_and_failing_waits_are_still_seen(self) -> None:
        result = run(
            f"""launch name=a; {OFF} malloc name=x bytes=100; resume; malloc name=y bytes=20; sync
            {OFF} launch name=b faults=1; sync"""
        )
        self.assertEqual(result.report["peak_bytes"], 120)
        error = result.error("cudaDeviceSynchronize")
        self.assertEqual(
            (error["kind"], [each["name"] for each in error["suspects"]]),
            ("fault", ["(any launch while tracing was off)"]),
        )

    def test_a_launch_that_is_under_way_as_callbacks_go_off(self) -> None:
        result = run(
            """launch name=a; pause; launch name=b thread=1 meanwhile=1 takes=1500000000
            await_tracing_off; sleep thread=1; resume; enter name=s thread=1
            refuse thread=1; launch name=c thread=1; launch name=c thread=1; sync"""
        )
        self.assertEqual(result.error("cudaLaunchKernel")["path"], ["s"])
        self.assertEqual((result.report["lost"], counts(result)), (NOTHING_LOST, {"a": 1, "c": 1}))

    def test_cuda_profiler_start_and_stop_are_a_manual_window(self) -> None:
        script = """launch name=a; {}; call name=cudaProfilerStart_v4000; launch name=b times=2
            call name=cuProfilerStop; launch name=c; sync"""
        result = run(script.format("await_tracing_off"), GPUSCOPE_WINDOW="manual")
        self.assertEqual(counts(result), {"b": 2})
        self.assertEqual(counts(run(script.format("sync"))), {"a": 1, "b": 2, "c": 1})

    def test_sync_keeps_the_callbacks_that_it_needs(self) -> None:
        result = run(f"launch; {OFF} print_tracing", GPUSCOPE="sync")
        self.assertEqual(result.stdout, "no records, callbacks\ndone\n")

    def test_a_cupti_that_would_deadlock_is_left_on(self) -> None:
        result = run("launch name=a; pause; sleep ms=900; launch; resume; sync", "api=130000")
        self.assertEqual((result.code, counts(result)), (7, {"a": 1}))

    def test_a_cupti_that_would_mismatch_graphs_is_left_on_once_there_are_any(self) -> None:
        graph = "begin_capture stream=1; launch stream=1; end_capture stream=1;"
        result = run(f"{graph} graph; pause; sleep ms=1500; print_tracing")
        self.assertEqual(result.stdout, "records, callbacks\ndone\n")
        self.assertIn("Tracing stayed on, at its full cost", result.text)
        self.assertIn("under the wrong scope", run(f"sync; {OFF} {graph} resume; graph").text)
        self.assertNotIn("has a fault", run(f"{graph} {OFF} resume; graph", "api=130101").text)

    def test_a_switch_that_hangs_or_fails_harms_nothing(self) -> None:
        script = "launch name=a; pause; sleep ms=900; resume; launch name=a; sync"
        for fault in ("hang=cuptiActivityDisable", "fail=cuptiActivityEnable:999:5"):
            result = run(script, fault)
            self.assertEqual((result.code, result.stdout), (7, "done\n"))
            if result.capability()["state"] == "ok":  # too busy a machine to have begun the switch
                self.assertEqual(counts(result), {"a": 2})


if __name__ == "__main__":
    staging.main()
