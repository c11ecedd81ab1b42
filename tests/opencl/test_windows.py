"""What reaches a real driver outside a window, and what is still reported. core.windows has the
forms of window that follow the clock."""

from __future__ import annotations

import re
import unittest

import harness
import loaders
from harness import NOTHING_LOST, Run
from staging import STAND_INS

MS = 1_000_000
NOTHING_ADDED = dict.fromkeys(("events", "callbacks", "times", "names", "markers", "finishes"), 0)


def play(*words: str, window: str | None = None, mode: str = "1") -> Run:
    env = {
        "GPUSCOPE": mode,
        "GPUSCOPE_WINDOW": window,
        "OPENCL_LAYERS": STAND_INS / "opencl/libcall_counter.so",
    }
    result = harness.run([harness.program("opencl_pauses"), *words], env)
    assert result.code == 0 and result.report["lost"] == NOTHING_LOST, result
    return result


def driver_calls(result: Run) -> dict[str, int]:
    line = re.findall(r"driver: .*", result.stderr)[0]
    return {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", line)}


def idle_ns(result: Run) -> int:
    (device,) = result.report["devices"]
    return int(device["span_ns"] - device["busy_ns"])


class Windows(unittest.TestCase):
    def test_outside_a_window_the_driver_gets_only_the_programs_calls(self) -> None:
        for window in ("manual", "after=1h"):
            result = play("steps", window=window, mode="sync")
            self.assertEqual(driver_calls(result), NOTHING_ADDED)
            self.assertEqual(result.reason("opencl.kernels")["code"], "window.never_opened")

    def test_only_the_work_of_windowed_calls_is_traced_or_waited_for(self) -> None:
        for window, steps in (("skip=2,count=3", [3, 4, 5]), ("count=1,every=4", [1, 5, 9])):
            result = play("steps", window=f"scope=step,{window}", mode="sync")
            step, kernels = result.scope("step"), sum(steps)
            self.assertEqual(
                [step[key] for key in ("calls", "kernel_count", "memset_count", "copy_count")],
                [3, kernels, 3, 3],
            )
            commands = kernels + 6
            added = {"events": commands, "callbacks": commands, "times": 3 * commands}
            self.assertEqual(
                driver_calls(result), {**NOTHING_ADDED, **added, "names": 1, "finishes": kernels}
            )

    def test_a_command_buffer_that_was_recorded_outside(self) -> None:
        argv = [harness.program("opencl_calls"), "command_buffer"]
        result = harness.run(argv, {"GPUSCOPE_WINDOW": "scope=replay,skip=5,count=4"})
        if result.code == 4:
            self.skipTest("the driver has no command buffers")
        self.assertEqual(
            [(row["name"], row["timed_count"]) for row in result.report["kernels"]],
            [("command buffer of 1 x scale, 9 x grind", 4)],
        )


class Pauses(unittest.TestCase):
    def test_work_from_before_is_still_collected(self) -> None:
        kernels = play("held_past_the_window").report["kernels"]
        self.assertEqual([(row["name"], row["timed_count"]) for row in kernels], [("scale", 1)])

    def test_allocations_are_followed(self) -> None:
        self.assertEqual(play("allocations").scope()["peak_bytes"], 3_000_000 + 32768)

    def test_failures_are_reported(self) -> None:
        result = play("failures")
        self.assertEqual(result.error("clEnqueueNDRangeKernel")["kernel"]["name"], "scale")
        self.assertEqual(
            [row["name"] for row in result.error("clWaitForEvents")["suspects"]],
            ["(any launch while tracing was off)", "grind"],
        )

    def test_work_that_runs_on_after_a_pause_is_not_idle_time(self) -> None:
        for how in ("same_queue", "awaited", "other_queue", "released_queue"):
            with self.subTest(how):
                result = play("overhang", how)
                self.assertEqual(driver_calls(result)["markers"], 1)
                beside_that_work = result.report["measured_ns"] - 100 * MS
                if not result.report["devices"][0].get("estimated"):  # its marker came in time
                    self.assertLess(idle_ns(result), max(beside_that_work, 0) + 20 * MS)

    def test_idle_time_beside_a_pause_stays_where_the_program_waited(self) -> None:
        for how in ("finish", "event", "read"):
            with self.subTest(how):
                result = play("drained", how)
                self.assertEqual(driver_calls(result)["markers"], 0)
                self.assertGreater(idle_ns(result), 199 * MS)


if __name__ == "__main__":
    loaders.main()
