"""Names that count fold into one row, and names that come again stay apart."""

import unittest

import harness
import staging
from scenarios import calls, run

ORDINARY = {"load": 1, "validate": 1}


class Numbered(unittest.TestCase):
    def test_each_kind_of_number_folds_with_whole_totals(self) -> None:
        for name, folded in {
            "step {n}": "step #",
            "ProfilerStep#{n}": "ProfilerStep#",
            "tile{n}_h2d": "tile#_h2d",
            "GET /user/{x}/cart": "GET /user/#/cart",
            "job 0x{x}": "job #",
            "job {id} conv2d": "job # conv2d",
            "run{id}": "run#",
            "job-{uuid}": "job-#",
        }.items():
            for count in (200, 5000):
                with self.subTest(name, count=count):
                    result = run("loops", name, count, "decode", 2)
                    self.assertEqual(
                        calls(result), {**ORDINARY, folded: count, f"{folded}/decode": 2 * count}
                    )
                    row = result.scope(folded)
                    self.assertEqual((row["numbered"], row["declared_bytes"]), (True, count))
                    self.assertEqual(sum(n for _, n in row["histogram"]), count)

    def test_pytorchs_operator_ids_are_dropped_at_once(self) -> None:
        operator = "aten::addmm, seq = {n}, op_id = {n}, sizes = [[{n}, 4]]"
        self.assertEqual(
            calls(run("loops", "forward, op_id = {n}", 3, operator, 2)),
            {**ORDINARY, "forward": 3, "forward/aten::addmm": 6},
        )

    def test_layers_stay_apart_under_steps_that_fold(self) -> None:
        for steps, layers in ((30, 80), (1500, 80), (30, 300)):
            with self.subTest(steps=steps, layers=layers):
                expected = {f"step #/layer {n}": steps for n in range(layers)}
                self.assertEqual(
                    calls(run("loops", "step {n}", steps, "layer {n}", layers)),
                    {**ORDINARY, "step #": steps, **expected},
                )

    def test_a_few_steps_and_one_pass_through_the_layers_stay_apart(self) -> None:
        self.assertEqual(len(calls(run("loops", "step {n}", 5))), 2 + 5)
        self.assertEqual(len(calls(run("loops", "layer {n}", 126))), 2 + 126)
        self.assertEqual(len(calls(run("loops", "batch_norm_{n}", 53))), 2 + 53)

    def test_large_steps_push_no_scope_out(self) -> None:
        result = run("loops", "step {n}", 40, "layer {n}", 80, "op {word}", 20)
        self.assertEqual(len(calls(result)), 2 + 1 + 80 + 80 * 20)
        self.assertEqual(result.scope("step #", "layer 79", "op hp")["calls"], 40)

    def test_memory_is_flat(self) -> None:
        few, many = (run("loops", "job {uuid}", count) for count in (5000, 200_000))
        self.assertEqual(calls(many), {**ORDINARY, "job #": 200_000})
        self.assertLessEqual(int(many.stdout), int(few.stdout) + 1)

    def test_a_reset_makes_room_in_a_full_tree(self) -> None:
        result = run("names_after_reset", "to {word}", 33_000)
        self.assertEqual(calls(result), {"checkpoint": 1, "checkpoint/write": 3})

    def test_a_window_can_follow_the_pattern_or_one_name(self) -> None:
        for window, expected in {
            "scope=step #,skip=10,count=2000": {"step #": 2000},
            "scope=step 2500": {"step 2500": 1},
        }.items():
            result = run("loops", "step {n}", 3000, GPUSCOPE_WINDOW=window)
            self.assertEqual(calls(result), expected)

    @unittest.skipUnless(staging.CUDA_PROGRAM.exists(), "needs the CUDA stand-ins")
    def test_a_kernels_scopes_fold_too(self) -> None:
        step = "enter name=step_{}; launch name=k ns=10; leave"
        result = staging.run_cuda(";".join(map(step.format, range(1200))), compare=False)
        row = result.scope("step_#")
        self.assertEqual((row["kernel_count"], row["kernel_ns"], row["copy_ns"]), (1200, 12000, 0))
        listed = [(each["path"], each["count"]) for each in result.kernel("k")["scopes"]]
        self.assertEqual(listed, [(["step_#"], 1200)])


if __name__ == "__main__":
    harness.main()
