"""A graph's work goes to the scope of its launch, followed by those opened during its capture."""

from __future__ import annotations

import unittest

import harness
import staging
from graph_scenarios import EXPECTED, assert_as_expected, replay
from harness import NOTHING_LOST, Run
from staging import run_cuda


def capture(first: str = "attention", second: str = "mlp") -> str:
    return f"""enter name=setup; begin_capture stream=1; launch name=embed stream=1 ns=1000
        enter name={first}; launch name=scores stream=1 ns=20000
        enter name=softmax; launch name=exp stream=1 ns=300000; memset bytes=8 stream=1; leave; leave
        enter name={second}; launch name=gemm stream=1 ns=4000000; copy bytes=16 stream=1; leave
        end_capture stream=1; leave;"""


def decode(times: int = 1) -> str:
    return f"enter name=decode; graph stream=1 ready=1 times={times}; leave;"


def kernels(result: Run) -> dict[str, int]:
    rows = result.report["scopes"]
    return {"/".join(r["path"]): r["kernel_count"] for r in rows if r["path"] and r["kernel_count"]}


REPLAYED = {"decode": 3, "decode/attention": 3, "decode/attention/softmax": 3, "decode/mlp": 3}


class Graphs(unittest.TestCase):
    def test_replays_have_gpu_figures_and_no_calls(self) -> None:
        result = run_cuda(f"{capture()} instantiate; destroy_graph; {decode(3)} sync")
        self.assertEqual(kernels(result), REPLAYED)
        self.assertEqual(result.report["lost"], NOTHING_LOST)
        softmax, mlp = result.scope("decode", "attention", "softmax"), result.scope("decode", "mlp")
        self.assertEqual((softmax["kernel_ns"], softmax["memset_count"]), (900_000, 3))
        self.assertEqual((mlp["kernel_ns"], mlp["copy_bytes"], mlp["calls"]), (12_000_000, 48, 0))
        self.assertEqual(result.scope("setup", "mlp")["calls"], 1)

    def test_through_a_clone(self) -> None:
        result = run_cuda(f"{capture()} clone_graph; instantiate; destroy_graph; {decode(3)} sync")
        self.assertEqual(kernels(result), REPLAYED)

    def test_each_launch_has_its_own_scope(self) -> None:
        result = run_cuda(f"{capture()} instantiate; {decode()} graph stream=1 ready=1; sync")
        self.assertEqual([kernels(result)[path] for path in ("mlp", "decode/mlp")], [1, 1])

    def test_an_update_counts_from_the_next_launch_however_late_records_come(self) -> None:
        result = run_cuda(
            f"""{capture()} instantiate; {decode(3)} {capture("conv", "mlp")} update_graph
            destroy_graph; {decode(2)} destroy_ready; sync""",
            "shuffle",
        )
        later = {"decode": 5, "decode/conv": 2, "decode/conv/softmax": 2, "decode/mlp": 5}
        self.assertEqual(kernels(result), {**REPLAYED, **later})

    def test_an_update_from_a_capture_without_scopes(self) -> None:
        plain = "begin_capture stream=1; launch stream=1; end_capture stream=1"
        scoped = plain.replace("launch stream=1", "enter name=a; launch stream=1; leave")
        result = run_cuda(f"{scoped}; instantiate; {plain}; update_graph; {decode()} sync")
        self.assertEqual(kernels(result), {"decode": 1})

    def test_captures_on_two_threads_at_once(self) -> None:
        result = run_cuda(
            f"""sync; enter name=mine; begin_capture stream=1
            enter name=theirs thread=1; begin_capture stream=2 thread=1; launch stream=2 thread=1
            enter name=a; launch stream=1; leave; end_capture stream=2 thread=1; leave thread=1
            end_capture stream=1; leave; instantiate; {decode()} sync"""
        )
        self.assertEqual(kernels(result), {"decode/a": 1})

    def test_a_capture_from_before_the_window_and_before_a_reset(self) -> None:
        script = f"sync; pause; await_tracing_off; {capture()} instantiate; resume; reset;"
        self.assertEqual(kernels(run_cuda(f"{script} {decode(3)} sync", compare=False)), REPLAYED)

    def test_work_declared_once_in_a_capture_gives_no_rate_for_many_replays(self) -> None:
        result = run_cuda(
            """enter name=step; declare bytes=8000; begin_capture stream=1
            enter name=a; declare bytes=1000; launch stream=1; leave
            end_capture stream=1; graph times=8; leave; sync"""
        )
        self.assertEqual(result.scope("step", "a")["kernel_count"], 8)
        self.assertIsNone(result.scope("step", "a").get("declared_bytes"))
        self.assertRegex(result.stderr, r"\nstep +1.00 GB/s")

    def test_replays_in_a_pause_are_left_out(self) -> None:
        result = run_cuda(f"{capture()} instantiate; pause; {decode()} resume; {decode(3)} sync")
        self.assertEqual(kernels(result), REPLAYED)


class Recorded(unittest.TestCase):
    def test_callbacks_of_a_real_cupti(self) -> None:
        """The hardware suite logs these."""
        logs = {name: harness.ROOT / f"tests/fixtures/callbacks-{name}.tsv" for name in EXPECTED}
        if not all(log.exists() for log in logs.values()):
            self.skipTest("no GPU has logged tests/fixtures/callbacks-*.tsv yet")
        for name, log in logs.items():
            assert_as_expected(self, name, replay(log.read_text()))


if __name__ == "__main__":
    staging.main()
