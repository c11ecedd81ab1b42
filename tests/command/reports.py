"""Reports to feed the command, and a test case that runs it in a folder of its own."""

from __future__ import annotations

import csv
import io
import itertools
import json
import re
import tempfile
import unittest
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import harness
from harness import NOTHING_LOST, Json, Run

COMMAND = harness.program("gpuscope")
STORED = harness.ROOT / "tests/fixtures/h100-solver-v1.gpuscope.json"
MS = 1_000_000
NO_DRIVER = {
    "code": "cuda.no_driver",
    "cause": "no NVIDIA driver was found",
    "evidence": ["libcuda.so.1: cannot open shared object file"],
    "effect": "CUDA cannot run",
    "remedy": "install the driver",
}
HOSTILE_NAMES = [
    "</script><script>window.owned=1</script>",
    "<img src=x onerror='window.owned=1'>",
    "' onfocus='window.owned=1' autofocus x='",
    '" onclick="window.owned=1',
    "<!-- &lt; {0} {} %s%n",
    "=HYPERLINK(1)",
    "+1",
    "-1",
    "@SUM(1)",
    "  =1",
    "\uff1d1",
    'a,b;"c"',
    "\t=1\r\n\x1b[2J\x00\u202e",
    "\u6838\U0001f680",
]


def as_shown(name: str) -> str:
    """With its controls spelled out."""
    return re.sub("[\0-\x1f]", lambda m: f"\\x{ord(m[0]):02x}", name).replace("\u202e", "\\u202e")


def bucket_of(ns: int) -> int:
    shift = max(ns.bit_length() - 6, 0)
    return ns >> shift << shift


def kernel_row(name: str, times: Sequence[int]) -> Json:
    tally = {"count": len(times), "total_ns": sum(times)}
    return {
        **tally,
        "device": 0,
        "name": name,
        "symbol": name,
        "timed_count": len(times),
        "min_ns": min(times),
        "max_ns": max(times),
        "p50_ns": sorted(times)[(len(times) - 1) // 2],
        "p99_ns": max(times),
        "shapes": [{**tally, "grid": [8, 1, 1], "block": [32, 1, 1]}],
        "scopes": [{**tally, "path": ["step", name]}],
        "histogram": [list(pair) for pair in sorted(Counter(map(bucket_of, times)).items())],
    }


def scope_row(path: list[str], host_ns: int, times: Sequence[int]) -> Json:
    return {
        "path": path,
        "calls": 1,
        "host_ns": host_ns,
        "kernel_count": len(times),
        "timed_count": len(times),
        "kernel_ns": sum(times),
    }


def report_of(
    kernels: Mapping[str, Sequence[int]], rank: int | None = None, host_ns: int = 500 * MS
) -> Json:
    """Each kernel runs for the given times, in a scope of its own name inside "step"."""
    busy = sum(sum(times) for times in kernels.values())
    process = {"program": "app", "host": "node", "pid": 100 + (rank or 0), "rank": rank}
    device = {"id": 0, "backend": "cuda", "index": 0, "uuid": None, "name": "Test GPU"}
    return {
        "format": "gpuscope-report",
        "version": 1,
        "complete": True,
        "processes": [{**process, "start": "2026-01-01T00:00:00Z", "wall_ns": 2 * host_ns}],
        "capabilities": [{"backend": "cuda", "name": "kernels", "state": "ok", "in_use": True}],
        "devices": [{**device, "busy_ns": busy, "span_ns": 2 * busy}],
        "scopes": [
            scope_row(["step"], host_ns, []),
            *(scope_row(["step", name], MS, times) for name, times in kernels.items()),
        ],
        "kernels": [kernel_row(name, times) for name, times in kernels.items()],
        "copies": [],
        "errors": [],
        "lost": dict(NOTHING_LOST),
    }


def as_process(report: Json, second: int = 0, **keys: object) -> Json:
    """The same figures from another process, which started `second` seconds later."""
    process: Json = {**report["processes"][0], "start": f"2026-01-01T00:00:{second:02}Z", **keys}
    ending = str(process.get("ended_by", "exit"))
    complete = report["complete"] and not ending.startswith("SIG")
    return {**report, "processes": [process], "complete": complete}


def as_failed(report: Json) -> Json:
    """As a process reports that left by _exit with a failure status."""
    return as_snapshot(report, ended_by="_exit")


def with_device(report: Json, **keys: object) -> Json:
    return {**report, "devices": [{**report["devices"][0], **keys}]}


def with_latency(scope: Json, times: Sequence[int]) -> Json:
    """The scope, with calls of these host times."""
    ordered = sorted(times)
    return {
        **scope,
        "calls": len(times),
        "host_ns": sum(times),
        "p50_ns": ordered[(len(times) - 1) // 2],
        "p99_ns": ordered[-(len(times) // 100) - 1],
        "max_ns": ordered[-1],
        "histogram": kernel_row("", times)["histogram"],
    }


def with_telemetry(report: Json, uuid: str = "GPU-1", **keys: object) -> Json:
    """Ten seconds at 300 W, in a process that ran as long."""
    telemetry = {
        "source": "NVML",
        "covered_ns": 10_000 * MS,
        "energy_joules": 3000.0,
        "mean_power_watts": 300.0,
        "mean_clock_mhz": 1500.0,
        "max_temperature_c": 70.0,
        "throttled_ns": {"power": 0, "thermal": 0},
        "other_processes": 0,
        **keys,
    }
    process = {**report["processes"][0], "wall_ns": 10_000 * MS}
    return {**with_device(report, uuid=uuid, telemetry=telemetry), "processes": [process]}


def with_unseen_work(report: Json) -> Json:
    reason: Json = {**NO_DRIVER, "code": "work.unseen", "cause": "some calls cannot be timed"}
    kernels = {**report["capabilities"][0], "state": "partial", "reason": reason}
    return {**with_device(report, has_unseen_work=True, idle=None), "capabilities": [kernels]}


def as_snapshot(report: Json, **keys: object) -> Json:
    launches = [{"name": "last", "path": ["step"]}]
    return {**as_process(report, 0, **keys), "complete": False, "latest_launches": launches}


def without_kernels(report: Json) -> Json:
    """As a parent reports that has scopes, and leaves the GPU to its workers."""
    return {**report, "devices": [], "kernels": [], "scopes": [scope_row(["main"], MS, [])]}


def without_gpu(report: Json) -> Json:
    """As the same program reports on a machine with no driver."""
    unmeasured = {"kernel_count": None, "timed_count": None, "kernel_ns": None}
    return {
        **report,
        "capabilities": [
            {**report["capabilities"][0], "state": "unavailable", "reason": NO_DRIVER}
        ],
        "devices": [],
        "kernels": [],
        "scopes": [{**scope, **unmeasured} for scope in report["scopes"]],
    }


def report_with_every_key(text: str = "text") -> Json:
    """Made from the schema, so a key that the reader does not know yet shows as lost."""
    schema = json.loads((harness.ROOT / "docs/report.schema.json").read_text())
    numbers = itertools.count(1000)
    fixed = {"id": 0, "device": 0, "process": 0, "slowest_process": 0, "complete": False}

    def fill(node: Json) -> Any:
        if "$ref" in node:
            target = schema
            for step in node["$ref"].split("/")[1:]:
                target = target[step]
            return fill(target)
        if "const" in node or "enum" in node:
            return node.get("const") or node["enum"][0]
        kind = node["type"] if isinstance(node["type"], str) else node["type"][0]
        if kind == "object":
            members = node["properties"].items()
            return {k: fixed.get(k, fill(v)) for k, v in members if k not in ("other", "producer")}
        if kind == "array":
            return [fill(node["items"]) for _ in range(node.get("minItems", 1))]
        number = next(numbers)
        values = {"string": f"{text}{number}", "integer": number, "number": number + 0.5}
        return values.get(kind, True)

    report: Json = fill(schema)
    return report


def rows_of(table: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(table), strict=True))


class CommandTest(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def save(self, content: Json | bytes, name: str = "a.gpuscope.json") -> Path:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    def save_all(self, folder: str, reports: Sequence[Json]) -> Path:
        for number, report in enumerate(reports):
            self.save(report, f"{folder}/{number}.gpuscope.json")
        return self.folder / folder

    def gpuscope(self, *arguments: object, code: int = 0) -> Run:
        result = harness.run([COMMAND, *arguments], {"GPUSCOPE": None})
        self.assertEqual(result.code, code, result.stdout + result.stderr)
        self.assertNotRegex(result.stdout, "[\0-\x09\x0b-\x1f\x7f-\x9f\u202e\ufffd]")
        return result

    def said(self, *arguments: object, code: int = 0) -> str:
        """Standard output, with its wrapping and padding undone."""
        return " ".join(self.gpuscope(*arguments, code=code).stdout.split())

    def merged(self, *inputs: Path) -> Json:
        output = self.folder / "merged.json"
        self.gpuscope("merge", *inputs, "-o", output)
        report: Json = json.loads(output.read_bytes())
        harness.validate(report)
        return report


class CompareTest(CommandTest):
    comparisons = 0

    def compare(self, old: Sequence[Json], new: Sequence[Json], code: int, *options: str) -> Json:
        self.comparisons += 1
        self.sides = [
            self.save_all(f"{n}{self.comparisons}", s) for n, s in (("o", old), ("n", new))
        ]
        printed = self.gpuscope("compare", *self.sides, "--json", *options, code=code).stdout
        result: Json = json.loads(printed)
        self.assertEqual(result["result"], ("no_regression", "regression", "not_comparable")[code])
        return result

    def statuses(
        self, old: Sequence[Json], new: Sequence[Json], code: int, *options: str
    ) -> dict[str, str]:
        """By name; a scope's is its kind and path, as in "scope_gpu step/solve"."""
        changes = self.compare(old, new, code, *options)["changes"]
        return {
            row.get("name") or f"{row['kind']} {'/'.join(row['path'])}": row["status"]
            for row in changes
        }
