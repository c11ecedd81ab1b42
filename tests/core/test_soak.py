"""Load far past ordinary use. Counts stay exact or the overflow shows, and memory stays bounded."""

from __future__ import annotations

import itertools
import unittest
from concurrent.futures import ThreadPoolExecutor

import harness
import staging
from harness import NOTHING_LOST, Run, program
from staging import run_cuda

HOUR = 3600 * 10**9


class Scopes(unittest.TestCase):
    def soak(self, how: str, megabytes: int) -> Run:
        # Whether a snapshot's memory came on top would depend on the machine's speed.
        env = {"GPUSCOPE": "host", "GPUSCOPE_INTERVAL": "0"}
        result = harness.run([program("soak_program"), how], env)
        self.assertEqual(result.code, 0)
        self.assertLess(int(result.stdout), megabytes)
        return result

    def test_64_threads(self) -> None:
        result = self.soak("busy_threads", 30)
        self.assertEqual(result.scope("outer")["calls"], 6_400_000)
        self.assertEqual({result.scope("outer", str(i))["calls"] for i in range(50)}, {128_000})

    def test_100_000_short_lived_threads(self) -> None:
        self.assertEqual(self.soak("brief_threads", 30).scope("brief")["calls"], 100_000)

    def test_a_million_names(self) -> None:
        rows = self.soak("names", 20).report["scopes"]
        self.assertEqual([(row["path"], row["calls"]) for row in rows], [(["#"], 1_000_000)])

    def test_recursion_100_000_deep(self) -> None:
        result = self.soak("recursion", 30)
        self.assertEqual(result.scope(*["level"] * 64, "(other)")["calls"], 100_000 - 64)


@unittest.skipUnless(staging.CUDA_PROGRAM.exists(), "needs the CUDA stand-ins")
class Kernels(unittest.TestCase):
    def test_names_of_512_kib(self) -> None:
        names = [f"void k<{'pair<a, b>, ' * 43690}{i}>()" for i in range(150)]
        result = run_cuda(
            "".join(f"launch\tname={name}\ttimes=2\n" for name in names), compare=False
        )
        kernels = {k["name"]: k["count"] for k in result.report["kernels"]}
        self.assertEqual((kernels[names[0]], sum(kernels.values())), (2, 300))
        self.assertGreater(kernels["(other)"], 0)

    def test_correlation_ids_that_wrap(self) -> None:
        script = (
            "enter name=a; launch name=k times=150000; leave; enter name=b; launch name=k times=9"
        )
        result = run_cuda(script, f"first_id={2**32 - 140000} shuffle", compare=False)
        self.assertEqual([result.scope(name)["kernel_count"] for name in "ab"], [150000, 9])
        self.assertEqual(result.report["lost"], NOTHING_LOST)

    def test_a_clock_that_steps(self) -> None:
        for seconds in (3600, -3600):
            work = "launch name=k ns=1000 times=50 stream={}; sync;"
            result = run_cuda(
                f"enter name=a; {work.format(1)} step_clock s={seconds}; {work.format(2)}",
                compare=False,
            )
            (device,) = result.report["devices"]
            self.assertEqual(
                (result.kernel("k")["total_ns"], device["busy_ns"]), (100_000, 100_000)
            )
            self.assertEqual((device["span_ns"], result.scope("a")["idle_ns"]), (None, None))
            self.assertLess(result.scope("a")["host_ns"], HOUR / 100)
            self.assertIn("clock was stepped", result.text)

    def test_no_failed_allocation_reaches_the_host(self) -> None:
        script = staging.commands(
            "enter name=a; malloc name=m; launch name=_Z1kv times=3; copy bytes=9; launch bx=2000;"
            "enter name=b thread=1; launch name=k thread=1; declare bytes=1; reset; pause; resume;"
            "launch name=k times=3; sync; free name=m; leave"
        )
        argv = [staging.CUDA_PROGRAM.with_name("cuda_program_low_memory")]
        env = {"GPUSCOPE": "cuda,trace,counters,sync", "GPUSCOPE_LIBRARY_PATH": staging.CUPTI_13}
        unharmed = harness.run(argv, {"GPUSCOPE": None}, script)

        def fails(variable: str, number: int) -> bool:
            result = harness.run(argv, {**env, variable: number}, script)
            self.assertEqual((result.code, result.stdout), (7, unharmed.stdout), (variable, number))
            return "an allocation failed" in result.stderr

        with ThreadPoolExecutor(4) as pool:
            for first in itertools.count(1, 40):
                numbers = range(first, first + 40, 1 if harness.THOROUGH else 11)
                variables = ["FAIL_AT"] * len(numbers) + ["FAIL_FROM"] * len(numbers[::8])
                if not any(list(pool.map(fails, variables, [*numbers, *numbers[::8]]))):
                    break
        print(f"about {first} allocations")
        self.assertGreater(first, 100)


if __name__ == "__main__":
    harness.main()
