"""Recordings of real GPU runs, replayed through the stand-ins. docs/testing.md has the format."""

from __future__ import annotations

import json
import os
import unittest
from collections import defaultdict
from pathlib import Path

import harness
import staging
from harness import NOTHING_LOST, Json, Run

RECORDINGS = Path(os.environ.get("GPUSCOPE_RECORDINGS_DIR", harness.ROOT / "../shared/recordings"))
COPY_KINDS = {"host_to_device": 1, "device_to_host": 2, "device_to_device": 8, "host_to_host": 9}
VERBS = {
    "cudaLaunchKernel": "launch",
    "cudaMemcpyAsync": "copy",
    "cudaMemsetAsync": "memset",
    "cudaStreamSynchronize": "stream_sync",
    "cudaDeviceSynchronize": "sync",
    "cudaGraphLaunch": "graph",
}
# A start of 0 would mean "no time".
EPOCH = 10**18


def work_fields(row: list[str], names: dict[str, str]) -> str:
    kind, device, stream, start, end = row[:5]
    fields: dict[str, object] = {
        "device": device,
        "stream": stream,
        "start": EPOCH + int(start),
        "ns": int(end) - int(start),
    }
    if kind == "kernel":
        fields.update(
            zip(("gx", "gy", "gz", "bx", "by", "bz", "registers", "shared"), row[7:]),
            name=names[row[6]],
        )
    elif kind == "copy":
        fields.update(
            kind=1, copy_kind=COPY_KINDS[row[6]], pageable=int("pageable" in row), bytes=row[9]
        )
    else:
        fields.update(kind=2, bytes=row[6])
    return "\t".join(f"{key}={value}" for key, value in fields.items())


def script_of(rows: list[list[str]]) -> str:
    names = {row[1]: row[2] for row in rows if row[0] == "name"}
    work: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        if row[0] in ("kernel", "copy", "memset"):
            work[row[5]].append(work_fields(row, names))
    lines = ["set_device"]
    for row in rows:
        thread = f"\tthread={row[1]}"
        if row[0] == "enter":
            lines.append(f"enter{thread}\tname={names[row[3]]}")
        elif row[0] == "leave":
            lines.append(f"leave{thread}")
        elif row[0] == "call" and VERBS[row[6]] == "graph":
            lines += [f"plan{thread}\t{fields}" for fields in work.pop(row[4])] + [f"graph{thread}"]
        elif row[0] == "call":
            lines.append("\t".join([VERBS[row[6]] + thread, *work.pop(row[4], [])]))
    lines += [f"plan\t{fields}" for without_call in work.values() for fields in without_call]
    return "\n".join([*lines, "unannounced\n"])


def rows_of(recording: Path) -> list[list[str]]:
    return [line.split("\t") for line in recording.read_text().splitlines()]


def replay(recording: Path, settings: str = "") -> Run:
    rows = rows_of(recording)
    return staging.run_cuda(
        script_of(rows), f"{settings} capability={rows[0][2]}{rows[0][3]}", compare=False
    )


class Recordings(unittest.TestCase):
    def assert_rows(self, actual: list[Json], expected: list[Json], key: str) -> None:
        by_key = {str(row[key]): row for row in actual}
        self.assertEqual(set(by_key), {str(row[key]) for row in expected})
        for row in expected:
            for name, value in row.items():
                if name == "p50_ns":
                    self.assertAlmostEqual(by_key[str(row[key])][name], value, delta=value * 0.02)
                else:
                    self.assertEqual(by_key[str(row[key])][name], value, (row[key], name))

    def test_expected_values_in_order_and_shuffled(self) -> None:
        for recording in sorted(RECORDINGS.glob("*.tsv")):
            expected = json.loads(recording.with_suffix(".expected.json").read_text())
            for settings in ("", "shuffle"):
                with self.subTest(recording.stem, settings=settings):
                    result = replay(recording, settings)
                    report = result.report
                    self.assertEqual((result.stdout, report["lost"]), ("done\n", NOTHING_LOST))
                    self.assert_rows(report["devices"], expected["devices"], "index")
                    self.assert_rows(report["kernels"], expected["kernels"], "name")
                    self.assert_rows(report["copies"], expected["copies"], "direction")
                    self.assert_rows(
                        [s for s in report["scopes"] if s["kernel_count"]],
                        expected["scopes"],
                        "path",
                    )
                    self.assertLessEqual(len(result.stderr.splitlines()), 52)
            print(result.stderr)


if __name__ == "__main__":
    if not any(RECORDINGS.glob("*.tsv")):
        harness.skip_all("needs a folder of recordings (GPUSCOPE_RECORDINGS_DIR)")
    staging.main()
