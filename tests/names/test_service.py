"""A service on a real OpenCL driver, in which one request of fifty stalls for 200 ms."""

from __future__ import annotations

import unittest

import harness
from summaries import rows_under

MS = 1_000_000
PROGRAM = harness.program("opencl_program")


class Service(unittest.TestCase):
    def test_the_stall_shows_in_the_percentiles_and_as_a_finding(self) -> None:
        result = harness.run([PROGRAM, "service"])
        if result.code == 3:
            self.skipTest("needs an OpenCL driver, such as pocl-opencl-icd")
        for path in (["request"], ["request", "decode"]):
            scope = result.scope(*path)
            self.assertGreaterEqual(scope["p99_ns"], 190 * MS)
            self.assertGreaterEqual(scope["max_ns"], 198 * MS)
            self.assertLess(scope["p50_ns"], 60 * MS)
        latencies = {row[0]: row[1:] for row in rows_under("Host time of a call", result.stderr)}
        self.assertRegex(latencies["request/decode"][1], r"^(\d\d\d ms|[\d.]+ s)$")
        (slow,) = (row for row in result.report["findings"] if row["kind"] == "slow_calls")
        # With a cold cache or a busy machine, the driver adds slow requests of its own.
        self.assertRegex(slow["message"], r"^\d+ of 100 calls of request")
        self.assertIn(slow["message"], result.text)


if __name__ == "__main__":
    if not PROGRAM.exists():
        harness.skip_all("needs the OpenCL headers and loader")
    harness.main()
