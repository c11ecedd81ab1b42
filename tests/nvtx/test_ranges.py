"""NVTX ranges, made with NVIDIA's headers."""

import unittest

import harness
import staging
from annotated import LIBRARY, by_path
from harness import Run

PROGRAM = harness.program("ranges_program")
MS = 1_000_000


def scenario(name: str, window: str = "") -> Run:
    variables = {
        "GPUSCOPE_WINDOW": window,
        "NVTX_INJECTION64_PATH": LIBRARY,
        "CUDA_INJECTION64_PATH": LIBRARY,
        "LD_LIBRARY_PATH": f"{staging.DRIVER}:{staging.CUPTI_13}",
    }
    result = harness.run_unharmed([PROGRAM, name], variables)
    assert result.code == 0, result
    return result


@unittest.skipUnless(PROGRAM.exists(), "needs the CUDA toolkit's NVTX headers")
class Ranges(unittest.TestCase):
    def test_started_ranges_overlap_and_end_on_any_thread(self) -> None:
        result = scenario("start_and_end")
        self.assertEqual(
            by_path(result.report, "calls"),
            {
                "accept": 1,
                "accept/first": 1,
                "accept/déjà": 1,
                "server:request": 1000,
                "step": 1,
                "handed over": 1,
                "never ended": 1,
            },
        )
        times = by_path(result.report, "host_ns")
        self.assertGreater(times["server:request"], 1000 * 19 * MS)
        self.assertGreater(times["never ended"], 95 * MS)
        for ended in ("accept/first", "accept/déjà"):
            self.assertTrue(19 * MS < times[ended] < result.report["measured_ns"] - 95 * MS, times)

    def test_a_started_range_takes_the_work_that_no_scope_inside_it_does(self) -> None:
        self.assertEqual(
            by_path(scenario("work_in_started_ranges").report, "kernel_count"),
            {"outer": 1 + 16, "inner": 40, "pushed": 4, "pushed/outliving": 8, "": 32},
        )

    def test_each_domain_has_its_own_stack(self) -> None:
        result = scenario("domains")
        self.assertEqual(by_path(result.report, "kernel_count"), {"step/solver:solve": 500})
        calls = by_path(result.report, "calls")
        self.assertEqual(
            {path: count for path, count in calls.items() if "deep" not in path},
            {
                "step": 500,
                "step/solver:solve": 500,
                "solver:outer": 1,
                "left by its thread": 1,
                "after": 1,
            },
        )
        self.assertNotIn("still open", result.stderr)

    def test_a_range_can_be_a_window(self) -> None:
        report = scenario("domains", "scope=solver:solve,skip=10,count=20").report
        self.assertEqual(by_path(report, "kernel_count"), {"step/solver:solve": 20})
        self.assertEqual(report["window_count"], 20)

    def test_payloads_push_pop_and_name_ranges(self) -> None:
        inner = ["by pointer", "full", "by handle", "by schema", "世界", "started"]
        self.assertEqual(
            by_path(scenario("payloads").report, "calls"),
            {
                "io:outer": 1,
                **{f"io:outer/io:{name}": 1 for name in inner},
                "io:outer/io:(unnamed)": 3,
                "after": 1,
            },
        )

    def test_nccls_bytes_go_with_the_kernel_that_moves_them(self) -> None:
        result = scenario("like_nccl")
        group = "NCCL:ncclGroupEnd/NCCL:ncclRecv+ncclSend"
        self.assertEqual(result.scope("NCCL:ncclCommInitRankConfig")["calls"], 70)
        self.assertEqual(
            by_path(result.report, "kernel_count"), {"NCCL:ncclAllReduce": 3, group: 3}
        )
        self.assertEqual(
            by_path(result.report, "declared_bytes"), {"NCCL:ncclAllReduce": 150e6, group: 21e6}
        )
        self.assertRegex(result.stderr, r"ncclAllReduce .*50\.0 GB/s")
        self.assertRegex(result.stderr, r"ncclRecv\+ncclSend .*7\.00 GB/s")
        self.assertNotIn("of peak", result.stderr)

    def test_a_forked_child_ends_none_of_its_parents_ranges(self) -> None:
        calls = [by_path(report, "calls") for report in scenario("forking").reports]
        self.assertCountEqual(calls, [{"parent": 1, "parent/started": 1}, {"child": 1}])


if __name__ == "__main__":
    harness.main()
