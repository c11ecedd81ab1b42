"""Real kernels through an ICD loader, on the first OpenCL platform, such as PoCL."""

import unittest

import loaders
from harness import NOTHING_LOST, program
from loaders import LIBRARY, run, run_unharmed

SHARED = program("opencl_program")
HEADER_ONLY = program("opencl_program_header_only")


class OpenCl(unittest.TestCase):
    def test_totals_equal_the_programs_own_event_profiling(self) -> None:
        result = run([SHARED, "own_profiling"])
        own = {name: int(ns) for name, ns in map(str.split, result.stdout.splitlines())}
        kinds = {"fill": "memset", "grind": "kernel", "scale": "kernel"}
        measured = {name: result.scope(name)[kinds.get(name, "copy") + "_ns"] for name in own}
        self.assertEqual(measured, own)
        self.assertEqual(len(own), 6)
        self.assertEqual(result.kernel("grind")["total_ns"], own["grind"])
        self.assertEqual(result.report["lost"], NOTHING_LOST)
        self.assertEqual(
            {row["direction"]: (row["count"], row["bytes"]) for row in result.report["copies"]},
            {
                "host_to_device": (3, 3 * 16384),
                "device_to_device": (4, 4 * 16384),
                "device_to_host": (5, 5 * 64),
            },
        )
        self.assertEqual(result.kernel("grind")["shapes"][0]["grid"], [64, 1, 1])
        self.assertEqual(result.kernel("scale")["shapes"][0]["work_items"], [4096, 1, 1])
        self.assertIsNone(result.kernel("scale")["shapes"][0]["registers"])
        self.assertEqual(result.scope("read")["wait_count"], 6)
        allocate = result.scope("allocate")
        self.assertEqual(allocate["allocation_bytes"], 4 * 16384)
        frees_late = "NVIDIA" in result.report["devices"][0]["name"]
        self.assertIn(
            allocate["peak_bytes"], (3 * 16384, 4 * 16384) if frees_late else (3 * 16384,)
        )

    def test_a_thread_without_scopes_works_for_the_one_with(self) -> None:
        self.assertEqual(
            run([SHARED, "helped"]).scope("step", "(other threads)")["kernel_count"], 3
        )

    def test_the_program_sees_the_queues_it_asked_for(self) -> None:
        result = run_unharmed([SHARED, "queue_properties"])
        self.assertEqual(result.stdout.count("profiling -7"), 4)
        self.assertEqual(result.kernel("scale")["timed_count"], 5)

    def test_threads_and_a_snapshot_right_after_their_waits(self) -> None:
        result = run([SHARED, "threads"])
        self.assertEqual(result.stdout, "900\n")
        self.assertEqual([result.scope(name)["kernel_count"] for name in "abc"], [300] * 3)

    def test_idle_time_goes_to_the_scope_that_slept(self) -> None:
        result = run([SHARED, "sleepy"])
        think = result.scope("think")
        self.assertGreater(think["host_ns"], 5 * 50e6 * 0.999)
        self.assertAlmostEqual(think["idle_ns"], think["host_ns"], delta=think["host_ns"] * 0.1)
        self.assertRegex(result.text, r"\. The GPU idled \d+ ms.* while the host was in think")

    def test_a_busy_device_gets_no_idle_finding(self) -> None:
        result = run([SHARED, "busy"])
        self.assertEqual(result.kernel("grind")["count"], 60)
        if result.kernel("grind")["min_ns"] < 500_000:
            self.skipTest("this device is too fast for the scenario to keep it busy")
        self.assertLessEqual({row["kind"] for row in result.report["findings"]}, {"compilation"})

    def test_failing_calls_are_traced_to_their_scope(self) -> None:
        result = run_unharmed([SHARED, "failing_calls"])
        error = result.error("clEnqueueNDRangeKernel")
        self.assertEqual((error["code"], error["count"], error["path"]), (-54, 3, ["bad"]))
        self.assertEqual((error["kind"], error["kernel"]["name"]), ("refused", "scale"))
        self.assertEqual([(s["name"], s["path"]) for s in error["suspects"]], [("grind", ["good"])])
        self.assertEqual(result.error("clSetKernelArg")["code_name"], "CL_INVALID_ARG_INDEX")
        if loaders.CHOSEN != "nvidia":  # the loader refuses it, and no driver hears of it
            self.assertEqual(
                result.error("clCreateSubBuffer")["code_name"], "CL_INVALID_MEM_OBJECT"
            )
        self.assertEqual(result.stderr.count("gpuscope: OpenCL error"), 1)
        self.assertRegex(result.text, r"in bad \(program.cpp:\d+\)")
        self.assertEqual(result.report["lost"], NOTHING_LOST)

    def test_sync_does_not_wait_for_a_kernel_that_waits_for_the_program(self) -> None:
        result = run_unharmed([SHARED, "gate_opens"], {"GPUSCOPE": "sync"})
        self.assertEqual(result.kernel("scale")["timed_count"], 1)

    def test_a_kernel_that_never_runs_is_missing(self) -> None:
        result = run_unharmed([SHARED, "gate_stays_shut"])
        self.assertEqual(result.report["lost"], {**NOTHING_LOST, "missing": 1})
        self.assertEqual(result.reason("opencl.kernels")["code"], "records.lost")

    def test_the_wait_at_exit_does_not_let_a_kernel_print(self) -> None:
        result = run_unharmed([SHARED, "abandoned_printf"])
        self.assertEqual(result.stdout, "the kernel speaks\n")
        self.assertEqual(result.report["lost"], {**NOTHING_LOST, "missing": 1})

    def test_a_thread_that_is_cancelled_inside_the_driver(self) -> None:
        self.assertEqual(run_unharmed([SHARED, "thread_cancelled_in_driver"]).stdout, "cancelled\n")

    @unittest.skipIf(loaders.CHOSEN == "current", "this stand-in brings libgpuscope in")
    def test_a_header_only_program_is_told_what_to_do(self) -> None:
        result = run_unharmed([HEADER_ONLY, "queue_properties"])
        self.assertEqual(result.reason("opencl.kernels")["code"], "opencl.no_layer")
        self.assertIn("link the program to gpuscope::shared", result.text)
        self.assertIsNone(result.scope("allocate")["kernel_count"])

    @unittest.skipIf(loaders.CHOSEN == "nvidia", "this loader takes no layers")
    def test_and_the_other_remedy_works_too(self) -> None:
        for layers in (LIBRARY, f"{LIBRARY}:{LIBRARY}"):
            result = run_unharmed([HEADER_ONLY, "queue_properties"], {"OPENCL_LAYERS": layers})
            self.assertEqual(result.kernel("scale")["count"], 5)

    def test_a_program_that_never_calls_opencl(self) -> None:
        self.assertEqual(run([SHARED]).capability("opencl.kernels")["state"], "unused")

    @unittest.skipIf(loaders.CHOSEN == "current", "this stand-in is named in that variable")
    def test_off_sets_no_variable(self) -> None:
        for mode, expected in ((None, "unset\n"), ("host", "unset\n"), ("1", "set\n")):
            self.assertEqual(
                run([SHARED], {"GPUSCOPE": mode, "PRINT_LAYERS": "1"}).stdout, expected
            )

    def test_the_solver_example(self) -> None:
        result = run_unharmed([program("solver_opencl")])
        self.assertEqual(result.scope("solve", "step", "smooth")["kernel_count"], 800)
        self.assertEqual(result.capability("opencl.kernels")["state"], "ok")
        self.assertNotIn("CUDA", result.stderr)

    def test_images(self) -> None:
        result = run_unharmed([SHARED, "images"])
        self.assertEqual(
            (result.scope()["copy_count"], result.scope()["copy_bytes"]), (4, 4 * 1024)
        )
        self.assertEqual(result.scope()["memset_count"], 1)
        self.assertGreaterEqual(result.scope()["wait_count"], 3)

    def test_each_call_gives_its_own_size_and_blocks_as_asked(self) -> None:
        result = run_unharmed([SHARED, "sizes"])
        expected = {
            "write_rect": (35, 1),
            "copy_rect": (35, 0),
            "to_image": (140, 0),
            "copy_image": (140, 0),
            "svm_copy": (300, 1),
            "svm_map": (16384, 1),
            "map": (64, 1),
        }
        rows = {name: result.scope(name) for name in expected}
        for name, row in rows.items():
            size, waits = expected[name]
            self.assertEqual(row["copy_bytes"], size, name)
            # A busy machine can make any call block, but no call that was brief is a wait.
            if waits or row["host_ns"] < 100_000:
                self.assertEqual(row["wait_count"], waits, name)
        self.assertEqual([row["bytes"] for row in result.report["memsets"]], [400])
        self.assertEqual(result.scope("create")["allocation_bytes"], 900)

    def test_work_that_the_program_cancels_is_no_fault(self) -> None:
        self.assertEqual(
            run_unharmed([SHARED, "cancelled"]).error("clWaitForEvents")["kind"], "refused"
        )

    def test_queues_made_after_finish_keep_their_profiling(self) -> None:
        self.assertEqual(run_unharmed([SHARED, "queues_after_finish"]).stdout, "2\n" * 64)


if __name__ == "__main__":
    loaders.main()
