"""Prints the cost of a Level Zero launch beside the tracing layer's own, and the memory in use."""

from __future__ import annotations

import harness
import intel
from benchmarks.run import show, skip

BENCHMARK = harness.program("level_zero_benchmark")


def measure(loader: intel.Loader, launches: int, ours: bool) -> tuple[float, float]:
    """Nanoseconds a launch, and the peak of memory in MB."""
    env: harness.Env = {
        **intel.variables("instant=1 bits=64", loader),
        "ZE_ENABLE_VALIDATION_LAYER": None,
        "ZE_ENABLE_TRACING_LAYER": 1,
        "GPUSCOPE": "quiet" if ours else None,
    }
    result = harness.run([BENCHMARK, launches, "ours" if ours else "empty"], env)
    assert not ours or result.kernel("empty")["timed_count"] == launches
    ns, memory = result.stdout.split()
    return float(ns), float(memory)


def main() -> None:
    if not BENCHMARK.exists():
        return skip("Level Zero", "its loader and headers")
    for loader in intel.LOADERS:
        rounds = [[measure(loader, 1_000_000, ours)[0] for ours in (True, False)] for _ in range(5)]
        ours, empty = (min(each[column] for each in rounds) for column in (0, 1))
        name = f"loader 1.{loader.release}" if loader.folder else "system's"
        show(f"Level Zero launch / empty callbacks, {name}", ours, empty, "ns", 2)
        show("  What gpuscope adds to them / empty callbacks", ours - empty, empty, "ns", None)
    few, many = (measure(intel.SYSTEM_LOADER, n, True)[1] for n in (1_000_000, 10_000_000))
    show("Memory after 10M launches / after 1M", many, few, "MB", 1.05)


if __name__ == "__main__":
    main()
