"""Scopes in graphs, and tracing switched off and on, on a real NVIDIA GPU."""

from __future__ import annotations

import subprocess
import sys
import unittest

import harness
from graph_scenarios import EXPECTED, assert_as_expected, replay
from harness import NOTHING_LOST, program, run

PROGRAM = program("graph_program")


class Graphs(unittest.TestCase):
    def test_each_scenario(self) -> None:
        for scenario in EXPECTED:
            with self.subTest(scenario):
                log = subprocess.check_output([PROGRAM, scenario, "log"], text=True, timeout=60)
                harness.keep_recording(f"callbacks-{scenario}.tsv", log)
                result = run([PROGRAM, scenario])
                print(result.stderr, file=sys.stderr)
                assert_as_expected(self, scenario, result)
                assert_as_expected(self, scenario, replay(log))

    def test_cuda_profiler_start_switches_tracing_on(self) -> None:
        result = run([PROGRAM, "manual"], {"GPUSCOPE_WINDOW": "manual"})
        self.assertEqual([(k["name"], k["count"]) for k in result.report["kernels"]], [("gemm", 6)])
        self.assertEqual((result.report["lost"], result.report["window_count"]), (NOTHING_LOST, 2))


if __name__ == "__main__":
    if not PROGRAM.exists() or not harness.gpu_count():
        harness.skip_all("needs nvcc and an NVIDIA GPU")
    harness.main()
