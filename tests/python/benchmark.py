"""Prints the cost of a scope in C and in Python."""

from __future__ import annotations

import harness
import scripts
from figures import show

TIMING = """
import asyncio, contextlib, timeit, gpuscope
@contextlib.contextmanager
def empty(name):
    yield
blocks = {"scope": "with gpuscope.scope('forward'): pass", "empty": "with empty('forward'): pass"}
def measure(suffix=""):
    for _ in range(30):
        for name, block in blocks.items():
            print(name + suffix, timeit.timeit(block, number=2000, globals=globals()) / 2000 * 1e9)
async def in_a_task():
    measure("_in_task")
measure()
asyncio.run(in_a_task())
"""


def best_of(command: list[object], mode: str | None) -> dict[str, float]:
    best: dict[str, float] = {}
    for _ in range(3):
        result = harness.run(command, scripts.variables({"GPUSCOPE": mode, "GPUSCOPE_OUT": None}))
        assert result.code == 0, result
        for name, value in map(str.split, result.stdout.splitlines()):
            best[name] = min(float(value), best.get(name, float(value)))
    return best


if __name__ == "__main__":
    c = best_of([harness.program("c_benchmark")], "host,quiet")
    show("C scope / unit", c["scope"], c["unit"], "ns", 1.8)
    on, off = (best_of(scripts.command(TIMING), mode) for mode in ("host,quiet", None))
    show("Python scope / empty contextmanager block", on["scope"], on["empty"], "ns", 1)
    show("  in an asyncio task", on["scope_in_task"], on["empty_in_task"], "ns", None)
    show("  off", off["scope"], off["empty"], "ns", None)
