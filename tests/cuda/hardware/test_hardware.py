"""Real kernels on a real NVIDIA GPU."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import harness
from traces import assert_agrees
from harness import NOTHING_LOST, Run, program, run, run_unharmed

TOUCH = "touch(int*)"
SPIN = "spin(long long)"
MS = 1_000_000
GPUS = harness.gpu_count()
# Names another CUPTI for the whole suite to use.
LIBRARY_PATH = {"GPUSCOPE_LIBRARY_PATH": os.environ.get("GPUSCOPE_LIBRARY_PATH")}


def scenario(name: str, mode: str = "1", binary: str = "gpu_program") -> Run:
    result = run([program(binary), name], {"GPUSCOPE": mode, **LIBRARY_PATH})
    assert result.code == 0, result
    return result


def compared(name: str, mode: str = "1") -> Run:
    return run_unharmed([program("gpu_program"), name], {"GPUSCOPE": mode, **LIBRARY_PATH})


class Tracing(unittest.TestCase):
    def assert_whole(self, result: Run) -> None:
        self.assertEqual(result.report["lost"], NOTHING_LOST, result.stderr)
        self.assertEqual(result.capability()["state"], "ok", result.stderr)
        self.assertEqual(result.report["errors"], [])

    def test_every_way_to_launch_counts_once(self) -> None:
        for binary in ("gpu_program", "gpu_program_per_thread"):
            result = scenario("launches", binary=binary)
            self.assert_whole(result)
            names = ["chevrons", "runtime", "cooperative", "ex", "driver", "driver ex"]
            self.assertEqual([result.scope(n)["kernel_count"] for n in names], [2, 3, 4, 5, 6, 7])
            (shape,) = result.kernel("void with_shared<256>(int*)")["shapes"]
            self.assertEqual((shape["grid"], shape["block"]), ([3, 2, 1], [64, 1, 1]))
            self.assertEqual(
                (shape["static_shared_bytes"], shape["dynamic_shared_bytes"]), (1024, 512)
            )
            self.assertEqual(shape["registers"], max(int(result.stdout), 16))
            (device,) = result.report["devices"]
            self.assertTrue(device["name"] and device["uuid"])

    def test_times_agree_with_events(self) -> None:
        result = scenario("times")
        self.assert_whole(result)
        for name, by_events in zip(("2", "20"), map(int, result.stdout.split())):
            scope = result.scope(name)
            print(
                f"{name} ms x 10: {scope['kernel_ns']} ns; events {by_events} ns", file=sys.stderr
            )
            self.assertEqual(scope["kernel_count"], 10)
            # Events also span the launch latency.
            self.assertAlmostEqual(scope["kernel_ns"], by_events, delta=10 * 50_000)
            self.assertAlmostEqual(scope["wait_ns"], by_events, delta=by_events * 0.05)

    def test_calls_that_block_are_waits(self) -> None:
        result = scenario("blocking_calls")
        self.assert_whole(result)
        for name in ("copy", "poll", "free"):
            self.assertAlmostEqual(result.scope(name)["wait_ns"], 100 * MS, delta=15 * MS, msg=name)
        full = result.scope("full queue")
        self.assertGreater(full["wait_ns"], 0.8 * full["host_ns"])
        self.assertEqual(result.scope("idle free")["wait_count"], 0)

    def test_loading_is_timed(self) -> None:
        result = scenario("loading")
        self.assert_whole(result)
        for name in ("jit", "first"):
            scope = result.scope(name)
            self.assertGreater(scope["compile_ns"], 0.5 * scope["host_ns"], name)
        self.assertNotIn("compile_ns", result.scope("later"))

    def test_managed_memory_is_named(self) -> None:
        result = scenario("managed_memory")
        self.assertEqual(result.reason()["code"], "work.unseen")
        self.assertIn("migrations", result.text)

    def test_an_empty_graph_and_its_failed_update_are_routine(self) -> None:
        self.assert_whole(scenario("empty_graph"))

    def test_busy_time_is_the_union_of_streams(self) -> None:
        result = scenario("streams")
        self.assertAlmostEqual(result.kernel(SPIN)["total_ns"], 200 * MS, delta=MS)
        self.assertAlmostEqual(result.report["devices"][0]["busy_ns"], 50 * MS, delta=3 * MS)

    def test_threads(self) -> None:
        result = scenario("threads")
        self.assert_whole(result)
        for i in range(8):
            self.assertEqual(result.scope("parent", str(i))["kernel_count"], 5000 + i)

    def test_a_graph_belongs_to_its_launch(self) -> None:
        for mode in ("1", "sync"):
            result = scenario("graph", mode)
            self.assert_whole(result)
            self.assertEqual(result.scope("capture")["kernel_count"], 0)
            replay = result.scope("replay")
            self.assertEqual(
                [replay[k + "_count"] for k in ("kernel", "copy", "memset")], [300, 100, 100]
            )

    def test_copies_and_allocations(self) -> None:
        result = scenario("copies")
        self.assert_whole(result)
        self.assertEqual(
            {row["direction"]: (row["count"], row["bytes"]) for row in result.report["copies"]},
            {
                "host_to_device": (2, 2000),
                "device_to_host": (1, 3000),
                "device_to_device": (1, 4000),
                "host_to_host": (1, 5000),
            },
        )
        self.assertEqual(result.report["memsets"][0]["bytes"], 6000)
        allocate = result.scope("allocate")
        self.assertEqual((allocate["allocation_bytes"], allocate["peak_bytes"]), (7 << 20, 5 << 20))

    @unittest.skipIf(GPUS < 2, "needs two GPUs")
    def test_two_devices(self) -> None:
        result = scenario("two_devices")
        self.assertEqual([result.kernel(TOUCH, device)["count"] for device in (0, 1)], [1, 2])
        self.assertGreaterEqual(result.scope("copy")["copy_bytes"], 4096)

    def test_device_reset(self) -> None:
        result = compared("device_reset")
        self.assert_whole(result)
        self.assertAlmostEqual(result.kernel(SPIN)["total_ns"], 100 * MS, delta=MS)
        self.assertEqual(result.report["peak_bytes"], 1 << 20)

    def test_pause_reset_snapshot_and_finish(self) -> None:
        result = scenario("control")
        self.assertEqual(result.stdout, "pending 2\ncounted 2\n")
        self.assertEqual([(k["name"], k["count"]) for k in result.report["kernels"]], [(TOUCH, 2)])

    def test_many_launches_in_flat_memory(self) -> None:
        result = scenario("many")
        self.assert_whole(result)
        self.assertEqual(result.scope("round")["kernel_count"], 600_000)
        self.assertNotIn("estimated", result.report["devices"][0])
        self.assertIsNotNone(result.scope("round")["idle_ns"], result.stderr)

    def test_the_solver_example(self) -> None:
        result = run_unharmed([program("solver")], LIBRARY_PATH)
        print(result.stderr, file=sys.stderr)
        self.assert_whole(result)
        self.assertEqual(result.scope("solve", "step", "smooth")["kernel_count"], 4000)


class Answers(unittest.TestCase):
    STREAMING = "streaming(float4 const*, float4*)"

    def with_counters(self, name: str, **env: str) -> Run:
        result = run_unharmed(
            [program("gpu_program"), name], {"GPUSCOPE": "counters", **LIBRARY_PATH, **env}
        )
        reason = result.capability("cuda.counters").get("reason", {})
        if reason.get("code") in ("counters.permission", "counters.busy", "cupti.too_old"):
            self.skipTest(reason["cause"])
        self.assertIn(reason.get("code"), (None, "counters.bad_metric"), result.stderr)
        self.assertEqual(result.report["lost"], NOTHING_LOST, result.stderr)
        return result

    def counters(self, result: Run, kernel: str) -> dict[str, float]:
        return {row["name"]: row["value"] for row in result.kernel(kernel)["shapes"][0]["counters"]}

    def test_each_kind_of_kernel_gets_its_verdict(self) -> None:
        result = self.with_counters("limits")
        print(result.stderr, file=sys.stderr)
        expected = {
            self.STREAMING: "memory_bound",
            "void arithmetic<float>(float*)": "compute_bound",
            "void arithmetic<double>(double*)": "compute_bound",
            "chasing(unsigned int const*, unsigned int*)": "latency_bound",
            "one_block(int*)": "too_small",
        }
        self.assertEqual(
            {name: result.kernel(name)["verdict"]["limit"] for name in expected}, expected
        )
        self.assertEqual(result.kernel(self.STREAMING)["timed_count"], 4)
        self.assertAlmostEqual(
            self.counters(result, self.STREAMING)["memory_bytes"] / (2 << 30), 1, delta=0.1
        )
        self.assertAlmostEqual(
            result.scope("stream")["estimated_memory_bytes"] / (12 << 30), 1, delta=0.1
        )

    def test_kernels_between_samples_run_as_they_would(self) -> None:
        result = self.with_counters("between_samples")
        scope = result.scope("side by side")
        self.assertAlmostEqual(scope["kernel_ns"], 200 * MS, delta=MS)
        self.assertLess(scope["host_ns"], 70 * MS)

    def test_samples_are_not_taken_for_idle_time(self) -> None:
        result = self.with_counters("limits")
        (device,) = result.report["devices"]
        self.assertGreater(device["held_up_ns"], device["span_ns"] - device["busy_ns"])

    @unittest.skipUnless(shutil.which("ncu"), "Nsight Compute is not installed")
    def test_memory_bytes_agree_with_nsight_compute(self) -> None:
        ours = self.counters(self.with_counters("limits"), self.STREAMING)["memory_bytes"]
        options = "--metrics dram__bytes.sum --print-units base --clock-control none -k streaming -s 1 -c 1"
        printed = subprocess.run(
            ["ncu", *options.split(), program("gpu_program"), "limits"],
            capture_output=True,
            text=True,
            check=False,
        ).stdout
        theirs = int(re.findall(r"dram__bytes.sum +byte +([\d,]+)", printed)[0].replace(",", ""))
        print(f"DRAM bytes: {ours:.0f}; by ncu {theirs}", file=sys.stderr)
        self.assertAlmostEqual(ours / theirs, 1, delta=0.05)

    def test_chosen_metrics_in_several_sets(self) -> None:
        sectors = ("lts__t_sectors_lookup_hit.sum", "lts__t_sectors_lookup_miss.sum")
        chosen = ",".join(["lts__t_sectors.sum", *sectors, "dram__bytez.sum"])
        result = self.with_counters("limits", GPUSCOPE_METRICS=chosen, GPUSCOPE_FILTER="stream")
        print(result.stderr, file=sys.stderr)
        read = self.counters(result, self.STREAMING)
        self.assertAlmostEqual(
            sum(read[name] for name in sectors) / read["l2_sectors"], 1, delta=0.1
        )
        self.assertLessEqual(result.kernel(self.STREAMING)["timed_count"], 2)
        self.assertIn("near matches: dram__bytes.sum", result.text)

    def test_counters_beside_threads_graphs_and_resets(self) -> None:
        threads = self.with_counters("threads")
        self.assertEqual(threads.kernel(TOUCH)["count"], 8 * 5000 + 28)
        self.assertEqual(self.with_counters("graph").scope("replay")["kernel_count"], 300)
        self.assertIn("occupancy_percent", self.counters(self.with_counters("device_reset"), SPIN))

    def test_nothing_waits_for_a_host_function_that_waits_for_the_program(self) -> None:
        self.assertEqual(compared("held_by_host_function", "sync").kernel(TOUCH)["count"], 5)
        result = self.with_counters("held_by_host_function")
        self.assertIn("waiting for the host", result.kernel(TOUCH)["no_counters"])
        self.assertTrue(self.counters(result, SPIN))

    def test_idle_time_goes_to_the_scope_that_slept(self) -> None:
        result = scenario("sleepy")
        print(result.stderr, file=sys.stderr)
        think = result.scope("think")
        self.assertAlmostEqual(think["idle_ns"], think["host_ns"], delta=think["host_ns"] * 0.02)
        self.assertEqual(
            (result.scope("overlapped")["idle_ns"], result.report["findings"][0]["kind"]),
            (0, "idle"),
        )


class LifeCycle(unittest.TestCase):
    def test_exit_waits_for_a_running_kernel(self) -> None:
        result = compared("exit_while_running")
        self.assertAlmostEqual(result.kernel(SPIN)["total_ns"], 300 * MS, delta=MS)

    def test_exit_gives_up_on_a_long_kernel(self) -> None:
        result = scenario("exit_long_before_the_end")
        self.assertEqual(result.report["lost"], {**NOTHING_LOST, "untimed": 1})
        self.assertIsNone(result.kernel(SPIN)["total_ns"])

    def test_a_child_forked_before_cuda_starts_is_measured_and_the_others_are_silent(self) -> None:
        result = scenario("forks")
        self.assertEqual(result.stdout, "child status 0\n" * 3)
        self.assertEqual([report["lost"] for report in result.reports], [NOTHING_LOST] * 2)
        counts = [sum(row["count"] for row in report["kernels"]) for report in result.reports]
        self.assertCountEqual(counts, [3, 600_000])

    def test_a_program_that_never_tries_cuda(self) -> None:
        for visible in (None, ""):
            result = run([program("gpu_program"), "nothing"], {"CUDA_VISIBLE_DEVICES": visible})
            self.assertEqual(result.capability()["state"], "unused", result.stderr)

    def test_devices_hidden(self) -> None:
        self.assertEqual(compared("hide_devices").reason()["code"], "cuda.devices_hidden")
        for value in ("", "-1", "99", '"0"'):
            result = run([program("gpu_program"), "copies"], {"CUDA_VISIBLE_DEVICES": value})
            self.assertEqual(result.reason()["code"], "cuda.devices_hidden", result.stderr)
        print(result.stderr, file=sys.stderr)

    def test_doctor(self) -> None:
        if not program("gpuscope").exists():
            self.skipTest("the command was not built")
        command = [str(program("gpuscope")), "doctor", "--json", "--require", "cuda.kernels"]
        result = run(command, LIBRARY_PATH)
        self.assertEqual(result.code, 0, result.stdout)
        self.assertEqual(json.loads(result.stdout)["devices"][0]["backend"], "cuda")


@unittest.skipUnless(program("gpuscope").exists(), "the command was not built")
class Unmodified(unittest.TestCase):
    def test_injection_sees_what_the_header_sees(self) -> None:
        injected = run(
            [program("gpuscope"), "run", program("gpu_program"), "launches"], LIBRARY_PATH
        )
        self.assertEqual(injected.report["lost"], NOTHING_LOST)
        self.assertEqual(
            *(
                {k["name"]: k["count"] for k in r.report["kernels"]}
                for r in (injected, scenario("launches"))
            )
        )


class LifeAndTrace(unittest.TestCase):
    def test_which_copies_are_waits(self) -> None:
        result = scenario("copy_waits")
        self.assertEqual([result.scope(n)["wait_count"] for n in ("on device", "pageable")], [0, 1])

    def test_cupti_keeps_no_process_alive_that_never_used_cuda(self) -> None:
        result = run([program("host_program"), "main_thread_exits"], LIBRARY_PATH)
        self.assertEqual((result.code, result.capability()["state"]), (0, "unused"))

    def test_the_trace_agrees_with_the_report(self) -> None:
        with tempfile.TemporaryDirectory() as out:
            run(
                [program("gpu_program"), "times"],
                {"GPUSCOPE": "trace", "GPUSCOPE_OUT": out, **LIBRARY_PATH},
            )
            (path,) = Path(out).glob("*.trace.json")
            assert_agrees(self, json.loads(path.read_text()), harness.read_reports(out)[0])


class Errors(unittest.TestCase):
    def test_a_fault_has_suspects(self) -> None:
        result = compared("fault")
        print(result.stderr, file=sys.stderr)
        error = result.error("cudaDeviceSynchronize")
        self.assertEqual((error["code"], error["kind"], error["path"]), (700, "fault", ["wait"]))
        self.assertEqual([s["path"] for s in error["suspects"]], [["guilty"], ["innocent"]])
        self.assertNotIn("kernel", error)
        self.assertEqual(result.error("cudaGetLastError")["kind"], "inherited")

    def test_sync_names_the_faulting_kernel(self) -> None:
        result = compared("fault", "sync")
        print(result.stderr, file=sys.stderr)
        (error,) = [e for e in result.report["errors"] if e["kind"] == "fault"]
        kernel = error["kernel"]
        self.assertEqual((kernel["name"], kernel["path"]), ("out_of_bounds(int*)", ["guilty"]))
        self.assertEqual((kernel["grid"], kernel["block"]), ([2, 1, 1], [32, 1, 1]))

    def test_refused_calls(self) -> None:
        result = compared("refused")
        self.assertEqual(
            [(e["call"], e["kind"], e["count"]) for e in result.report["errors"]],
            [
                ("cudaLaunchKernel", "refused", 3),
                ("cudaGetLastError", "inherited", 1),
                ("cudaSignalExternalSemaphoresAsync", "refused", 1),
            ],
        )
        self.assertEqual(result.error("cudaLaunchKernel")["kernel"]["block"], [4096, 1, 1])
        self.assertEqual(result.report["lost"], NOTHING_LOST)


if __name__ == "__main__":
    if not program("gpu_program").exists():
        harness.skip_all("needs nvcc")
    if not GPUS:
        harness.skip_all("needs an NVIDIA GPU")
    harness.main()
