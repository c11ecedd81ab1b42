"""A real NVML on a real NVIDIA GPU."""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import harness
from harness import Json

HERE = Path(__file__).parent


class Recording(unittest.TestCase):
    def record(self, name: str, *arguments: str) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(os.environ.get("GPUSCOPE_RECORD_DIR", scratch), name)
            file.parent.mkdir(parents=True, exist_ok=True)
            argv = [sys.executable, str(HERE / "record_nvml.py"), str(file), *arguments]
            subprocess.run(argv, check=True, timeout=90)
            calls = [json.loads(line) for line in file.read_text().splitlines()]
        answered = {each["call"] for each in calls if each.get("status") == 0}
        self.assertLessEqual({"Init_v2", "DeviceGetHandleByUUID", "DeviceGetClockInfo"}, answered)

    def test_record(self) -> None:
        self.record("nvml.jsonl")

    @unittest.skipIf(os.geteuid(), "the other recording is unprivileged already")
    def test_record_without_privileges(self) -> None:
        self.record("nvml-unprivileged.jsonl", "unprivileged")


def smi(query: str, *more: str) -> list[str]:
    return ["nvidia-smi", f"--query-gpu={query}", "--format=csv,noheader,nounits", *more]


@unittest.skipUnless(shutil.which("nvidia-smi"), "needs nvidia-smi")
class Figures(unittest.TestCase):
    def under_load(self, kind: str, seconds: float, **env: object) -> harness.Run:
        argv = [harness.program("gpuscope"), "run", "--telemetry", "--", sys.executable]
        result = harness.run([*argv, HERE / "gpu_load.py", kind, seconds], env)
        print(result.stderr, json.dumps(result.report["devices"][0].get("telemetry")))
        self.assertEqual((result.code, result.stdout), (0, ""))
        self.assertEqual(result.capability("cuda.telemetry")["state"], "ok")
        return result

    def test_they_agree_with_nvidia_smi(self) -> None:
        query = "uuid,power.draw,clocks.sm,temperature.gpu,utilization.gpu,enforced.power.limit"
        argv = smi(query + ",clocks.max.sm", "--loop-ms=200")
        with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as watching:
            try:
                device = self.under_load("arithmetic", 7).report["devices"][0]
            finally:
                watching.terminate()
            lines = [line.split(", ") for line in watching.communicate()[0].splitlines()]
        theirs = [[*map(float, line[1:])] for line in lines[:-1] if device["uuid"] in line[0]]
        watts, mhz, degrees, _, limits, rated = zip(*(each for each in theirs if each[3] > 90))
        ours: Json = device["telemetry"]
        steady = statistics.median(watts)
        print("nvidia-smi:", steady, "W,", statistics.median(mhz), "MHz,", max(degrees), "C")
        self.assertAlmostEqual(ours["mean_power_watts"], steady, delta=0.15 * steady)
        self.assertAlmostEqual(ours["samples"][-2]["power_watts"], steady, delta=0.1 * steady)
        self.assertAlmostEqual(ours["energy_joules"], 7 * steady, delta=0.2 * 7 * steady)
        self.assertAlmostEqual(ours["mean_clock_mhz"], statistics.mean(mhz), delta=0.1 * max(mhz))
        self.assertAlmostEqual(ours["max_temperature_c"], max(degrees), delta=3)
        self.assertAlmostEqual(ours["power_limit_watts"], limits[0], delta=1)
        self.assertEqual(ours["rated_clock_mhz"], rated[0])
        self.assertGreater(ours["utilization_percent"], 80)
        self.assertEqual(ours.get("other_processes", 0), 0)
        if "sm_active_percent" in ours:
            self.assertGreater(ours["sm_active_percent"], 80)
            self.assertLess(ours["memory_percent"], 5)

    def test_a_neighbour_is_seen(self) -> None:
        argv = [sys.executable, str(HERE / "gpu_load.py"), "memory", "5"]
        with subprocess.Popen(argv, env=harness.environment({})):
            time.sleep(1)
            ours = self.under_load("memory", 3).report["devices"][0]["telemetry"]
        if "memory_percent" in ours:
            self.assertGreater(ours["memory_percent"], 50)
        if "other_processes" not in ours:
            self.skipTest("this machine lists no processes")
        self.assertEqual(ours["other_processes"], 1)


if __name__ == "__main__":
    if not harness.gpu_count():
        harness.skip_all("needs an NVIDIA GPU")
    harness.main()
