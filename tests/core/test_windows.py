"""GPUSCOPE_WINDOW, over the CUDA stand-ins and on a real OpenCL driver."""

from __future__ import annotations

import re
import unittest
from collections.abc import Callable

import harness
import staging
from harness import Run, program

MS = 1_000_000
needs_stand_ins = unittest.skipUnless(staging.CUDA_PROGRAM.exists(), "needs the CUDA stand-ins")


def cuda(window: str, script: str, mode: str = "1") -> Run:
    """`until ms=N` is only roughly so here, which is enough for a program that starts at once."""
    reached = 0

    def sleep(found: re.Match[str]) -> str:
        nonlocal reached
        before, reached = reached, int(found[1])
        return f"sleep ms={reached - before}"

    script = re.sub(r"until ms=(\d+)", sleep, script)
    variables = {"GPUSCOPE": mode, "GPUSCOPE_WINDOW": window}
    return staging.run_cuda(script, env=variables, compare=False)


def opencl(window: str, script: str) -> Run:
    if not program("service_program").exists():
        raise unittest.SkipTest("needs OpenCL")
    variables = {"GPUSCOPE_WINDOW": window}
    result = harness.run([program("service_program")], variables, staging.commands(script))
    if result.code == 3:
        raise unittest.SkipTest("needs an OpenCL driver, such as pocl-opencl-icd")
    return result


def work(name: str, launches: int) -> str:
    return f"enter name={name}; launch times={launches}; sync; leave;"


def steps(count: int) -> str:
    """Step n has n launches, and is followed by others."""
    return "".join(work("step", n) + work("between", 2) for n in range(1, count + 1))


def counts(result: Run) -> dict[str, tuple[int, int]]:
    """Calls and kernels."""
    rows = [row for row in result.report["scopes"] if row["path"] or row["kernel_count"]]
    return {"/".join(row["path"]): (row["calls"], row["kernel_count"]) for row in rows}


@needs_stand_ins
class OnCuda(unittest.TestCase):
    on: Callable[[str, str], Run] = staticmethod(cuda)

    def check(self, result: Run, windows: int, **expected: tuple[int, int]) -> None:
        self.assertEqual((counts(result), result.report["window_count"]), (expected, windows))
        self.assertEqual(result.report["lost"], harness.NOTHING_LOST)

    def timed(self, window: str, script: str, windows: int, **expected: tuple[int, int]) -> Run:
        """Numbers in braces are times, which are stretched until the machine keeps up."""

        def attempt(scale: int) -> Run:
            def stretch(text: str) -> str:
                return re.sub(r"{(\d+)}", lambda found: str(int(found[1]) * scale), text)

            result = self.on(stretch(window), stretch(script))
            self.check(result, windows, **expected)
            return result

        for scale in (1, 4):
            try:
                return attempt(scale)
            except AssertionError:
                pass
        return attempt(16)

    def test_after_and_for(self) -> None:
        script = f"""{work("early", 1)} until ms={{650}}; {work("inside", 2)}
                     until ms={{1000}}; {work("late", 4)}"""
        self.timed("after={600}ms,for={300}ms", script, 1, inside=(1, 2))

    def test_every(self) -> None:
        script = "".join(
            f"until ms={{{at + 20}}}; {work('inside', 3)} until ms={{{at + 200}}}; {work('out', 1)}"
            for at in (500, 800)
        )
        self.timed("after={500}ms,for={150}ms,every={300}ms", script, 2, inside=(2, 6))

    def test_calls_of_a_scope(self) -> None:
        result = self.on("Scope=step; skip=2; count=3", steps(7))
        self.check(result, 3, step=(3, 3 + 4 + 5))
        self.assertEqual(result.report["window"], "scope=step,skip=2,count=3")
        self.check(self.on("scope=step,count=1,every=3", steps(8)), 3, step=(3, 1 + 4 + 7))

    def test_manual(self) -> None:
        script = f"{work('a', 1)} resume; resume; {work('b', 2)} pause;" * 2 + work("c", 1)
        self.check(self.on("manual", script), 2, b=(2, 4))

    def test_a_window_that_never_opened_has_a_reason(self) -> None:
        for window, cause in (("after=1h", "not lasted"), ("manual", "resume()")):
            result = self.on(window, work("a", 2))
            self.check(result, 0)
            self.assertEqual(result.report["measured_ns"], 0)
            self.assertIn(cause, result.text)
            self.assertEqual(result.text.count("[window.never_opened]"), 1)
            self.assertNotIn("No GPU work was seen", result.text)


class OnOpenCl(OnCuda):
    __unittest_skip__ = False
    on = staticmethod(opencl)


@needs_stand_ins
class Rules(unittest.TestCase):
    def test_a_fault_is_named_and_everything_is_measured(self) -> None:
        result = cuda("for=5 parsecs", work("a", 2))
        self.assertRegex(result.stderr, r'^\n?gpuscope: in GPUSCOPE_WINDOW, "for=5 parsecs" .*\n')
        self.assertEqual(counts(result), {"a": (1, 2)})
        self.assertNotIn("window", result.report)

    def test_windows_pass_before_the_first_scope(self) -> None:
        result = cuda("for=20ms", f"sleep ms=30; {work('late', 1)}")
        self.assertEqual((counts(result), result.report["window_count"]), ({}, 1))
        self.assertAlmostEqual(result.report["measured_ns"], 20 * MS, delta=MS)
        self.assertIn("no GPU work while a window was open", result.text)
        result = cuda("after=20ms", f"sleep ms=30; {work('first', 1)}")
        self.assertEqual(counts(result), {"first": (1, 1)})
        self.assertEqual(result.report["notes"], [])
        wall_ns = result.report["processes"][0]["wall_ns"]
        self.assertAlmostEqual(result.report["measured_ns"], wall_ns - 20 * MS, delta=wall_ns / 10)

    def test_the_programs_pause_holds_within_a_window_and_its_resume_opens_none(self) -> None:
        script = f"pause; {work('a', 1)} resume; {work('b', 2)}"
        self.assertEqual(counts(cuda("for=1h", script)), {"b": (1, 2)})
        self.assertEqual(counts(cuda("after=1h", script)), {})
        self.assertIn("pause() has lasted", cuda("scope=a", script).text)

    def test_a_reset_keeps_the_schedule(self) -> None:
        script = f"{work('step', 1) * 2} reset; {work('step', 2) * 3}"
        result = cuda("scope=step,count=3", script)
        self.assertEqual((counts(result), result.report["window_count"]), ({"step": (1, 2)}, 1))
        self.assertIn("since the program called reset()", cuda("scope=step,count=2", script).text)

    def test_a_scope_that_is_not_reached(self) -> None:
        self.assertIn('among its scopes are "step", "between"', cuda("scope=Step", steps(2)).text)
        self.assertIn("it was called 2 times", cuda("scope=step,skip=2", steps(2)).text)

    def test_a_forked_child_counts_its_own_calls(self) -> None:
        result = cuda("scope=a,count=1", f"enter name=a; leave; hand_over; {work('a', 3) * 2}")
        rows = [row for report in result.reports for row in report["scopes"] if row["path"]]
        self.assertEqual([row["calls"] for row in rows], [1, 1])
        self.assertIn(3, [row.get("kernel_count") for row in rows])

    def test_finish_ends_a_window_for_good(self) -> None:
        result = cuda("manual", f"resume; {work('a', 1)} finish; pause; resume; {work('b', 1)}")
        self.assertEqual((counts(result), result.report["window_count"]), ({"a": (1, 1)}, 1))

    def test_work_memory_and_errors_are_followed_outside(self) -> None:
        result = cuda(
            "manual",
            f"""malloc bytes=1000; resume; launch name=k ns={50 * MS} real_ms=50; pause
            sync; launch name=bad faults=1; sync""",
        )
        self.assertEqual([(k["name"], k["count"]) for k in result.report["kernels"]], [("k", 1)])
        self.assertEqual(result.report["peak_bytes"], 1000)
        self.assertEqual(result.error("cudaDeviceSynchronize")["kind"], "fault")

    def test_a_numbered_scope_is_named_by_its_pattern(self) -> None:
        script = "".join(work(f"'step {n}'", n) for n in range(1, 5))
        result = cuda("scope=step #,skip=1,count=2", script)
        self.assertEqual(counts(result), {"step 2": (1, 2), "step 3": (1, 3)})
        self.assertEqual(counts(cuda("scope=step 4", script)), {"step 4": (1, 4)})

    def test_work_from_before_tracing_came_back_is_not_idle_time(self) -> None:
        script = f"""resume; launch name=k ns=1000; sync; pause; await_tracing_off
            launch name=unseen ns={500 * MS}; resume; launch name=k ns=1000; sync"""
        (device,) = cuda("manual", script).report["devices"]
        self.assertEqual((device["busy_ns"], device["span_ns"]), (2000, 2000))

    def test_counters_are_read_only_inside(self) -> None:
        script = (
            "launch name=k times=9 gx=1; resume; launch name=k times=9 gx=2 dram__bytes=5; sync"
        )
        result = cuda("manual", script, "counters")
        (shape,) = result.kernel("k")["shapes"]
        self.assertEqual((shape["grid"][0], shape["count"]), (2, 9))
        self.assertTrue(shape["counters"])
        self.assertNotIn("held_up_ns", cuda("manual", "launch times=9; resume", "counters").report)

    def test_sync_waits_only_inside(self) -> None:
        script = "launch name=bad faults=1; sync"
        self.assertIn("the wait after", cuda("manual", f"resume; {script}", "sync").text)
        self.assertNotIn("the wait after", cuda("manual", script, "sync").text)


if __name__ == "__main__":
    harness.main()
