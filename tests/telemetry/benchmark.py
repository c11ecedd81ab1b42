"""Prints what telemetry costs: over the real NVML where there is a GPU, else over the stand-in."""

from __future__ import annotations

import sys
from pathlib import Path

import harness
import staging
from figures import show, skip

# Prints the CPU time of the whole process while it holds a GPU and sleeps, and that of a launch.
# Ten seconds take in one list of processes.
MEASURE = """
import sys, time
sys.path.insert(0, sys.argv[1])
from gpu_load import Gpu
gpu = Gpu()
gpu.nothing()
time.sleep(3)
cpu, wall = time.process_time(), time.monotonic()
time.sleep(10)
print(100 * (time.process_time() - cpu) / (time.monotonic() - wall))
def launches():
    start = time.thread_time_ns()
    for _ in range(1000):
        gpu.nothing()
    spent = time.thread_time_ns() - start
    gpu.call("cuCtxSynchronize")
    return spent / 1e6
print(min(launches() for _ in range(50)))
"""


def measure(mode: str, env: harness.Env) -> list[float]:
    argv = [harness.program("gpuscope"), "run", "--interval", "0", "--", sys.executable, "-Bc"]
    result = harness.run([*argv, MEASURE, Path(__file__).parent], {**env, "GPUSCOPE": mode})
    expected = "ok" if mode == "telemetry" else "off"
    assert result.capability("cuda.telemetry")["state"] == expected, result.stderr
    return [float(line) for line in result.stdout.split()]


def main() -> None:
    nvml = staging.STAND_INS / "nvml"
    has_gpu = harness.gpu_count() > 0
    if not has_gpu and not nvml.exists():
        return skip("Telemetry", "an NVIDIA GPU, or the headers of CUDA 13 and NVML")
    staged: harness.Env = {"LD_LIBRARY_PATH": f"{staging.DRIVER}:{staging.CUPTI_13}:{nvml}"}
    off, on = (measure(mode, {} if has_gpu else staged) for mode in ("1", "telemetry"))
    source = "real NVML" if has_gpu else "stand-in"
    show(f"Telemetry's share of a core, {source}", on[0] - off[0], None, "%", 0.1)
    show("  a launch with it / without", on[1], off[1], "us", 1.02)


if __name__ == "__main__":
    main()
