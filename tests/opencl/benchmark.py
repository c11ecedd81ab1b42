"""Prints gpuscope's share of an OpenCL launch, and what windows cost a loop of launches on PoCL."""

from __future__ import annotations

import os
from pathlib import Path

import harness
from figures import show, skip
from harness import Run

BENCHMARK = harness.program("opencl_benchmark")
POCL = Path("/etc/OpenCL/vendors/pocl.icd")
WINDOW = "for=10ms,every=1s"
ROUNDS = 7


def figures_of(result: Run) -> dict[str, float]:
    assert result.code == 0, result
    return {name: float(ns) for name, ns in map(str.split, result.stdout.splitlines())}


def show_share() -> None:
    runs = [harness.run([BENCHMARK, "share"], {"GPUSCOPE": "quiet"}) for _ in range(5)]
    for result in runs:  # a launch that was left out of any accounting would be too cheap
        assert result.scope("launches")["timed_count"] == figures_of(result)["launches"]
    best = {name: min(figures_of(run)[name] for run in runs) for name in figures_of(runs[0])}
    show("Our share of an OpenCL launch / unit", best["launch"], best["unit"], "ns", 6)
    show("Its completion callback / unit", best["completion"], best["unit"], "ns", None)
    show("An OpenCL launch outside a window / unit", best["paused"], best["unit"], "ns", None)


def loop_ns(queue: str, mode: str | None, window: str | None) -> float:
    env = {"GPUSCOPE": mode, "GPUSCOPE_WINDOW": window, "OCL_ICD_VENDORS": POCL}
    result = harness.run([BENCHMARK, queue, 2], {**env, "POCL_MAX_PTHREAD_COUNT": 1})
    assert not mode or result.kernel("empty")["timed_count"]
    return figures_of(result)["launch"]


def show_loops() -> None:
    # Across cores, how PoCL's threads meet changes a launch's time by more than gpuscope does.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    cases = [
        ("profiling", None, None),
        ("profiling", "quiet", WINDOW),
        ("plain", None, None),
        ("plain", "quiet", WINDOW),
        ("profiling", "quiet", None),
    ]
    # A round has every case, so that a busy spell of the machine spoils none for good.
    rounds = [[loop_ns(*case) / 1000 for case in cases] for _ in range(ROUNDS)]
    off, windowed, plain_off, plain_windowed, always = (
        min(each[column] for each in rounds) for column in range(len(cases))
    )
    show(f"PoCL, {WINDOW} / off, profiling queue", windowed, off, "us", 1.03)
    show(f"PoCL, {WINDOW} / off, plain queue", plain_windowed, plain_off, "us", None)
    show("PoCL, all traced / off, profiling queue", always, off, "us", None)


def main() -> None:
    if not BENCHMARK.exists():
        return skip("OpenCL", "its loader and headers")
    show_share()
    if not POCL.exists():
        return skip("Launches on PoCL", "pocl-opencl-icd")
    show_loops()


if __name__ == "__main__":
    main()
