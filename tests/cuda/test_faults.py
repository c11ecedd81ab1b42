"""CUPTI fails, hangs or loses records. The program must not notice, and the report must say so."""

import re
import unittest

import harness
import staging
from harness import NOTHING_LOST
from staging import run_cuda

WORK = "enter name=step; launch name=k ns=10 times=12; sync; leave"
# Their failure leaves every figure intact.
HARMLESS = {
    "cuGetErrorName",
    "cuDeviceGetName",
    "cuDeviceGetUuid_v2",
    "cuDeviceGetAttribute",
    "cuDevicePrimaryCtxGetState",
    "cuptiGetResultString",
    "cuptiGetTimestamp",
    "cuptiGetGraphNodeId",
    "cuptiGetGraphId",
    "cuptiGetGraphExecId",
    "cuptiUnsubscribe",
    "cuptiActivityDisable",
    "cuStreamSynchronize",
    "cuCtxSetCurrent",
}
# The stand-in has only the newer form of the first, and the rest are tested with their reasons.
ELSEWHERE = re.compile(r"cuDeviceGetUuid|cuInit|cuDeviceGetCount|cuptiGetDeviceId|cuGetExportTable")


def calls_we_make() -> list[str]:
    declarations = (harness.ROOT / "include/gpuscope/detail/cuda/abi/api.hpp").read_text()
    return [
        name for name in re.findall(r"X\((cu\w+),", declarations) if not ELSEWHERE.fullmatch(name)
    ]


class Faults(unittest.TestCase):
    def test_each_call_fails_in_turn(self) -> None:
        self.assertGreater(len(calls_we_make()), 15)
        for call in calls_we_make():
            with self.subTest(call):
                cupti = staging.CUPTI_12 if call == "cuptiSubscribe" else staging.CUPTI_13
                result = run_cuda(
                    WORK + ";finish",
                    f"fail={call}:7",
                    {"GPUSCOPE": "sync", "GPUSCOPE_LIBRARY_PATH": cupti},
                )
                self.assertEqual(result.code, 7)
                self.assertLess(result.seconds, 5)
                self.assertGreater(result.scope("step")["host_ns"], 0)
                if call in HARMLESS:
                    self.assertEqual(result.kernel("k")["total_ns"], 120)
                    continue
                self.assertEqual(result.reason()["code"], "unknown")
                self.assertIn(f"{call} returned 7", result.text)
                if result.capability()["state"] == "unavailable":
                    self.assertIsNone(result.scope("step")["kernel_count"])

    def test_a_call_that_fails_midway_keeps_what_came_before(self) -> None:
        result = run_cuda(WORK, "fail=cuptiActivityGetNextRecord:999:6")
        self.assertEqual(
            (result.capability()["state"], result.kernel("k")["count"]), ("partial", 5)
        )
        self.assertEqual(result.report["lost"]["missing"], 7)

    def test_an_incomplete_record_is_no_failure_of_cuptis(self) -> None:
        for code, release in ((21, "api=130001"), (999, "api=20")):
            whole = run_cuda(WORK, f"fail=cuptiActivityGetNextRecord:{code}:13 {release}")
            self.assertEqual((whole.capability()["state"], whole.kernel("k")["count"]), ("ok", 12))
        cut = run_cuda(WORK, "fail=cuptiActivityGetNextRecord:21:12")
        self.assertEqual((cut.reason()["code"], cut.report["lost"]["missing"]), ("records.lost", 1))

    def test_a_graph_that_runs_nothing_has_lost_no_record(self) -> None:
        full = "begin_capture stream=1; launch stream=1; end_capture stream=1;"
        for script in (
            "graph",
            full + "begin_capture stream=1; launch stream=2; end_capture stream=1; graph",
            full + "begin_capture stream=1; copy bytes=0 stream=1; end_capture stream=1; graph",
            full + "call name=cuGraphCreate; graph handle=1",
            full + "call name=cuGraphNodeSetEnabled; graph handle=1",
            full + "call name=cuGraphConditionalHandleCreate; graph handle=1",
        ):
            with self.subTest(script):
                result = run_cuda(f"launch; {script}; sync")
                self.assertEqual(result.report["lost"], NOTHING_LOST)
        self.assertEqual(run_cuda(f"launch; {full} graph", "lose=2").report["lost"]["missing"], 1)

    def test_a_lost_copy_of_a_rectangle(self) -> None:
        result = run_cuda("launch; copy bytes=8 height=2; copy bytes=8 height=0; sync", "lose=2")
        self.assertEqual(result.report["lost"], {**NOTHING_LOST, "missing": 1})

    def test_a_lost_batch_of_copies(self) -> None:
        result = run_cuda("launch; copy bytes=8 listed=1; copy bytes=0 listed=1; sync", "lose=2")
        self.assertEqual(result.report["lost"], {**NOTHING_LOST, "missing": 1})

    def test_records_are_fetched_before_the_last_release_of_a_context(self) -> None:
        release = "call name=cuDevicePrimaryCtxRelease_v2;"
        for releases, is_fetched in ((1, False), (2, True)):
            result = run_cuda(
                f"launch; retain; {release * releases} quit",
                "abort=cuptiActivityFlushAll",
                compare=False,
            )
            self.assertEqual(result.code != 7, is_fetched)

    def test_a_step_of_the_clock_under_wsl2(self) -> None:
        for cupti, is_stepped in ((staging.CUPTI_12, True), (staging.CUPTI_13, False)):
            result = run_cuda(
                "launch; sync; step_clock s=3600; launch",
                env={"GPUSCOPE_LIBRARY_PATH": cupti},
                files=staging.WSL2,
            )
            self.assertEqual("clock was stepped" in result.text, is_stepped)

    def test_a_flush_that_never_returns(self) -> None:
        result = run_cuda(WORK + ";device_reset", "hang=cuptiActivityFlushAll")
        self.assertLess(result.seconds, 5)
        self.assertEqual(result.reason()["code"], "cupti.timeout")
        self.assertIn("cuptiActivityFlushAll had not returned", result.text)
        self.assertEqual((result.report["complete"], result.report["lost"]["missing"]), (True, 12))

    def test_lost_records_are_counted_once(self) -> None:
        for setting, kind in (("drop", "dropped"), ("lose", "missing"), ("untimed", "untimed")):
            with self.subTest(setting):
                result = run_cuda(WORK, f"{setting}=4")
                self.assertEqual(result.report["lost"], {**NOTHING_LOST, kind: 3})
                kernel = result.kernel("k")
                self.assertEqual((kernel["timed_count"], kernel["total_ns"]), (9, 90))
                self.assertEqual(kernel["count"], 12 if kind == "untimed" else 9)
                self.assertEqual(
                    (result.capability()["state"], result.reason()["code"]),
                    ("partial", "records.lost"),
                )
                self.assertIn("lower bounds", result.stderr)

    def test_what_has_no_times_is_null_and_not_zero(self) -> None:
        result = run_cuda(WORK, "untimed=1")
        self.assertEqual(
            [result.kernel("k")[key] for key in ("total_ns", "min_ns", "p50_ns")], [None] * 3
        )
        self.assertEqual(
            (result.scope("step")["kernel_ns"], result.report["devices"][0]["busy_ns"]),
            (None, None),
        )

    def test_an_end_before_its_start_is_untimed(self) -> None:
        result = run_cuda("launch name=k start=1000 ns=-5; launch name=k start=1000 ns=0")
        self.assertEqual(
            (result.kernel("k")["timed_count"], result.report["lost"]["untimed"]), (1, 1)
        )

    def test_exit_waits_a_little_for_running_work(self) -> None:
        self.assertEqual(run_cuda("launch real_ms=300").report["lost"], NOTHING_LOST)
        result = run_cuda("launch real_ms=60000")
        self.assertEqual(result.report["lost"], {**NOTHING_LOST, "untimed": 1})
        self.assertLess(result.seconds, 5)

    def test_cuptis_fatal_error(self) -> None:
        result = run_cuda(WORK + ";fatal;" + WORK)
        self.assertIn("fatal error callback returned 9 (the stand-in gave up)", result.text)


if __name__ == "__main__":
    staging.main()
