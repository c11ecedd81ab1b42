"""Runs programs over the stand-ins for CUDA and NVML. Nearly all their time is sleep, so a suite
starts all its runs at once."""

from __future__ import annotations

import unittest
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import harness
import staging
from harness import Env, Json, Run
from staging import CUPTI_13, STAND_INS, Files

NVML = STAND_INS / "nvml"
TELEMETRY = "cuda.telemetry"
WORK = "launch name=a ns=5000 times=3; sync; sleep ms=2700"
#: How much of it must have been read for every figure to appear.
WORK_SECONDS = 2.3
pool = ThreadPoolExecutor(64)


def start(
    script: str = WORK,
    stand_in: str = "",
    env: Env | None = None,
    files: Files | None = None,
    seconds: float = 0,
) -> Future[Run]:
    variables: Env = {
        "GPUSCOPE": "telemetry",
        "GPUSCOPE_LIBRARY_PATH": ";".join(map(harness.native, (CUPTI_13, NVML))),
        **(env or {}),
    }
    if not seconds and WORK in script:
        seconds = WORK_SECONDS
    return start_until_read(
        lambda: staging.run_cuda(script, stand_in, variables, files, False), seconds
    )


def start_until_read(run: Callable[[], Run], seconds: float) -> Future[Run]:
    """A busy machine can delay a reading, so a run that was read for less is tried again."""

    def attempts() -> Run:
        endings = set()
        for _ in range(5):
            result = run()
            endings.add((result.code, result.stdout))
            devices = result.report["devices"] or [{}]
            covered_ns = min(row.get("telemetry", {}).get("covered_ns", 0) for row in devices)
            if covered_ns >= seconds * 1e9:
                break
        assert len(endings) == 1, f"another try must not hide a harmed one: {endings}"
        return result

    return pool.submit(attempts)


def read(result: Run, device: int = 0) -> Json:
    row = result.report["devices"][device]
    assert "telemetry" in row, result.stderr
    telemetry: Json = row["telemetry"]
    return telemetry


def causes(telemetry: Json) -> dict[str, str]:
    return {key: row["cause"] for row in telemetry.get("absent", []) for key in row["keys"]}


class Case(unittest.TestCase):
    def unharmed(self, started: Future[Run]) -> Run:
        result = started.result()
        self.assertEqual((result.code, result.stdout), (7, "done\n"), result.stderr)
        return result

    def assert_kernels_intact(self, result: Run) -> None:
        self.assertEqual((result.kernel("a")["count"], result.kernel("a")["total_ns"]), (3, 15000))
        self.assertEqual(result.capability()["state"], "ok")

    def assert_watts(self, telemetry: Json, watts: float) -> None:
        seconds = telemetry["covered_ns"] / 1e9
        self.assertAlmostEqual(telemetry["energy_joules"] / seconds, watts, delta=watts / 6)
        self.assertAlmostEqual(telemetry["mean_power_watts"], watts, delta=watts / 6)


def need_stand_in() -> None:
    if not any(NVML.glob("*")):
        harness.skip_all("the stand-in needs CUDA 13's headers, and NVML's from conda-forge")
