"""Windows and pauses: exact counts on Intel's real driver, and what reaches a driver outside."""

from __future__ import annotations

import re

import intel
import render_node
from harness import Run
from intel import COUNTERS, US, run, times
from render_node import Gpu, all_gpus
from scripts import EXECUTE, IN_ORDER, SETUP, WAIT
from test_counters import expected, of_kernel

MS = 1000 * US
RECORD = "launch recorded b; CommandListClose recorded;"


def step(launches: int) -> str:
    return f"scope step {{ repeat {launches} {{ launch now a }} {WAIT} {EXECUTE} }}"


def calls_between(result: Run, first: str, last: str) -> set[str]:
    stretch = result.stderr.split(f"note {first}\n")[1].split(f"note {last}\n")[0]
    return set(re.findall(r"called (\w+)", stretch))


def idle_ns(result: Run) -> int:
    (device,) = result.report["devices"]
    return int(device["span_ns"] - device["busy_ns"])


class RealDriver(intel.Case):
    """The regular list is recorded outside every window."""

    def check(self, gpu: Gpu, window: str, script: str, steps: list[int]) -> None:
        words = intel.as_words(f"{IN_ORDER if gpu.newest else SETUP} {RECORD} {script}")
        result = gpu.run(intel.PROGRAM, {"GPUSCOPE_WINDOW": window}, words)
        self.assert_whole(result)
        self.assertEqual(
            [times(result, "a"), times(result, "b")],
            [(count, count, count * us * US) for count, us in ((sum(steps), 40), (len(steps), 80))],
        )
        self.assertFalse(result.report["devices"][0].get("estimated"))

    def test_calls_of_a_scope(self) -> None:
        script = "".join(step(n) for n in range(1, 11))
        for gpu in all_gpus()[1:]:
            with self.subTest(gpu):
                self.check(gpu, "scope=step,skip=2,count=3", script, [3, 4, 5])
                self.check(gpu, "scope=step,count=1,every=4", script, [1, 5, 9])

    def test_manual(self) -> None:
        script = "".join(
            f"{step(n)} gpuscope resume; {step(2 * n)} gpuscope pause;" for n in (1, 4)
        )
        for gpu in all_gpus()[1:]:
            with self.subTest(gpu):
                self.check(gpu, "manual", script + step(16), [2, 8])

    def test_the_clock(self) -> None:
        def attempt(unit: int) -> None:
            script = step(1) + "".join(
                f"until {int((4.1 + n) * unit)}; {step(2 << n)}" for n in range(4)
            )
            window = f"after={4 * unit}ms,for={unit}ms,every={2 * unit}ms"
            self.check(all_gpus()[-1], window, script, [2, 8])

        for unit in (200, 800):  # times are stretched until the machine keeps up
            try:
                return attempt(unit)
            except AssertionError:
                pass
        attempt(3200)

    def test_a_graph_that_was_captured_outside(self) -> None:
        script = f"""{IN_ORDER} graph g now {{ launch now a; launch now b }} event e counter
            repeat 9 {{ scope step {{ replay now g; launch now a signal=e; {WAIT} }} }}"""
        for gpu in render_node.newest_gpus():
            with self.subTest(gpu):
                env = {"GPUSCOPE_WINDOW": "scope=step,count=1,every=3"}
                result = gpu.run(intel.PROGRAM, env, intel.as_words(script))
                self.assert_whole(result)
                self.assertEqual(
                    [times(result, "a"), times(result, "b")], [(6, 6, 240 * US), (3, 3, 240 * US)]
                )


class Pauses(intel.Case):
    def test_no_event_is_made_signalled_or_read(self) -> None:
        script = f"""{IN_ORDER} event e counter; event t counter timed; memory d device
            launch now a; {WAIT} gpuscope pause; note pause
            repeat 100 {{ launch now a; launch now a signal=e; launch now a signal=t; fill now d 64 }}
            EventHostSynchronize t; note resume; gpuscope resume; launch now b signal=t; {WAIT}"""
        result = run(script, "show=Event", {"GPUSCOPE": "sync"})
        self.assert_whole(result)
        self.assertEqual(calls_between(result, "pause", "resume"), {"zeEventHostSynchronize"})
        self.assertEqual([times(result, name) for name in "ab"], [(1, 1, 40 * US), (1, 1, 80 * US)])

    def test_work_from_before_is_collected_though_its_event_is_used_again(self) -> None:
        result = run(
            f"""{IN_ORDER} event t counter timed; event e; launch now a wait=gate signal=t
            gpuscope pause; launch now b signal=t; launch now b signal=e; EventHostSignal gate
            EventHostSynchronize e; EventHostReset e; gpuscope resume; launch now a signal=e; {WAIT}"""
        )
        self.assert_whole(result)
        self.assertEqual([row["name"] for row in result.report["kernels"]], ["a"])
        self.assertEqual(times(result, "a"), (2, 2, 80 * US))

    def test_sync_does_not_wait_for_a_recorded_list(self) -> None:
        result = run(
            f"""{SETUP} launch recorded a wait=gate; CommandListClose recorded; gpuscope pause
            execute q recorded; EventHostSignal gate; CommandQueueSynchronize q""",
            env={"GPUSCOPE": "sync"},
        )
        self.assertNotIn("sync gave up", result.text)

    def test_allocations_and_failing_waits(self) -> None:
        result = run(
            f"""{SETUP} kernel faulty 40; gpuscope pause; memory d device; gpuscope resume
            memory e device; launch now a; gpuscope pause; launch now faulty wait=gate
            barrier now signal=done; EventHostSignal gate; EventHostSynchronize done"""
        )
        self.assertEqual(result.scope()["peak_bytes"], 2_000_000)
        error = result.error("zeEventHostSynchronize")
        self.assertEqual(
            (error["kind"], [row["name"] for row in error["suspects"]]),
            ("fault", ["(any launch while tracing was off)", "a"]),
        )

    def test_work_that_runs_on_after_a_pause_is_not_idle_time(self) -> None:
        begin = f"{SETUP} kernel long 300000; launch now a; {WAIT} gpuscope pause; launch now long;"
        for rest in ("", WAIT):
            result = run(f"{begin} gpuscope resume; {rest} launch now a; {WAIT}")
            self.assertLess(idle_ns(result), 100 * MS)
            self.assertFalse(result.report["devices"][0].get("estimated"))
        result = run(f"{begin} gpuscope resume; {RECORD} {EXECUTE} {WAIT}")
        self.assertTrue(result.report["devices"][0].get("estimated"))
        self.assertIn("may have run on into it", result.text)

    def test_idle_time_beside_a_pause_stays_where_the_program_waited(self) -> None:
        for wait in (WAIT, "launch now a signal=e; EventHostSynchronize e;"):
            result = run(
                f"""{IN_ORDER} event e counter; launch now a; {WAIT} sleep 50; gpuscope pause
                launch now b; {wait} gpuscope resume; sleep 50; launch now a; {WAIT}"""
            )
            self.assertGreater(idle_ns(result), 99 * MS)

    def test_counters_sample_only_around_windows(self) -> None:
        work = f"repeat 2 {{ launch now busy }} {WAIT}"
        result = run(
            f"""{SETUP} kernel busy 4000 80; kernel idle 4000 20; note start; launch now idle; {WAIT}
            note first; gpuscope resume; {work} gpuscope pause; note pause; launch now idle; {WAIT}
            sleep 1500; note second; gpuscope resume; kernel later 4000 60
            repeat 2 {{ launch now later }} {WAIT} note end""",
            "show=zetMetricStreamer",
            {"GPUSCOPE": "counters", "GPUSCOPE_WINDOW": "manual"},
            compare=False,
        )
        self.assertEqual(calls_between(result, "start", "first"), set())
        self.assertIn("zetMetricStreamerClose", calls_between(result, "pause", "second"))
        self.assertEqual(result.capability(COUNTERS)["state"], "ok")
        self.assertEqual(of_kernel(result, "busy"), expected(80, 4000 * US))
        self.assertEqual(of_kernel(result, "later"), expected(60, 4000 * US))


if __name__ == "__main__":
    intel.main()
