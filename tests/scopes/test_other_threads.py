"""Whose scope the work of a thread without one goes to. Thread 0 is the main one."""

import unittest

import staging
from staging import run_cuda

AUTOGRAD = "name_thread name=pt_autograd_0 thread=1; name_thread name=pt_autograd_1 thread=2;"


def kernels(script: str) -> dict[str, int]:
    rows = run_cuda(script, compare=False).report["scopes"]
    return {"/".join(row["path"]): row["kernel_count"] for row in rows if row["kernel_count"]}


class OtherThreads(unittest.TestCase):
    def test_the_row_is_inferred_and_has_no_calls(self) -> None:
        result = run_cuda(
            """enter name=step; enter name=backward; malloc bytes=64 thread=1; launch ns=7 thread=1
            declare bytes=5 thread=1; sync thread=1; sync thread=2; leave; leave; launch thread=1"""
        )
        row = result.scope("step", "backward", "(other threads)")
        self.assertEqual((row["inferred"], row["calls"], row["host_ns"]), (True, None, None))
        self.assertEqual(
            [row[key] for key in ("kernel_ns", "peak_bytes", "declared_bytes", "wait_count")],
            [7, 64, 5, 1],
        )
        self.assertEqual((result.scope()["kernel_count"], result.scope()["wait_count"]), (1, 1))

    def test_of_several_with_scopes_the_one_that_has_launched(self) -> None:
        both = "enter name=a; enter name=b thread=1; launch thread=2;"
        self.assertEqual(
            kernels(f"{both} launch thread=1; launch thread=2 times=2"),
            {"": 1, "b": 1, "b/(other threads)": 2},
        )

    def test_none_if_two_have(self) -> None:
        script = "enter name=a; launch; enter name=b thread=1; launch thread=1; launch thread=2"
        self.assertEqual(kernels(script), {"a": 1, "b": 1, "": 1})

    def test_the_main_thread_works_for_no_other(self) -> None:
        self.assertEqual(kernels("enter name=a thread=1; launch thread=1; launch"), {"a": 1, "": 1})

    def test_only_autograds_own_scopes_nest_under_the_row(self) -> None:
        work = "".join(f"enter name=op thread={n}; launch thread={n};" for n in (1, 2, 3))
        script = f"{AUTOGRAD} enter name=op thread=1; leave thread=1; enter name=backward; {work}"
        self.assertEqual(kernels(script), {"backward/(other threads)/op": 2, "op": 1})

    def test_idle_time_goes_to_where_the_thread_that_is_served_was(self) -> None:
        script = """enter name=step; launch name=k; sync; enter name=load; sleep ms=60; leave
            enter name=backward; sleep ms=30; {} launch name=k thread=1; sync; leave; leave"""
        for before, inside in (("", ""), (AUTOGRAD, "enter name=op thread=1;")):
            result = run_cuda(before + script.format(inside), compare=False)
            load, backward = result.scope("step", "load"), result.scope("step", "backward")
            inferred = result.scope("step", "backward", "(other threads)")
            self.assertAlmostEqual(load["idle_ns"] / load["host_ns"], 1, delta=0.05)
            self.assertTrue(29e6 < inferred["idle_ns"] < 1.05 * backward["host_ns"], result.stderr)

    def test_a_filter_on_the_scope_covers_the_row(self) -> None:
        script = "sync; enter name=backward; launch name=k faults=1 thread=1"
        result = run_cuda(
            script, env={"GPUSCOPE": "sync", "GPUSCOPE_FILTER": "backward"}, compare=False
        )
        self.assertEqual(result.report["errors"][0]["path"], ["backward", "(other threads)"])


if __name__ == "__main__":
    staging.main()
