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
# Each was checked against the rows of its recording.
FINDINGS = {
    "alexnet-a100": ["idle", "pageable_copies"],
    "graphs-a100": ["stalled_queue", "dominant_kernel"],
    "resnet-v100": [],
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


def script_of(rows: list[list[str]], paced: bool) -> str:
    """With `paced`, the host keeps to the recorded times, from just before its first launch."""
    names = {row[1]: row[2] for row in rows if row[0] == "name"}
    work: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        if row[0] in ("kernel", "copy", "memset"):
            work[row[5]].append(work_fields(row, names))
    first = min(int(row[2]) for row in rows if row[0] == "call" and row[4] in work)
    lines = ["set_device\tat=0"]
    for row in rows:
        if row[0] not in ("enter", "leave", "call"):
            continue
        when = (
            f"\tthread={row[1]}\tclock={EPOCH + int(row[2])}"
            + f"\tat={int(row[2]) - first}" * paced
        )
        if row[0] != "call":
            lines.append(
                f"enter{when}\tname={names[row[3]]}" if row[0] == "enter" else f"leave{when}"
            )
        elif VERBS[row[6]] == "graph":
            lines += [f"plan{when}\t{fields}" for fields in work.pop(row[4])] + [f"graph{when}"]
        else:
            lines.append("\t".join([VERBS[row[6]] + when, *work.pop(row[4], [])]))
    lines += [f"plan\t{fields}" for without_call in work.values() for fields in without_call]
    return "\n".join([*lines, "unannounced\n"])


def rows_of(recording: Path) -> list[list[str]]:
    return [line.split("\t") for line in recording.read_text().splitlines()]


def replay(recording: Path, settings: str = "", paced: bool = False) -> Run:
    rows = rows_of(recording)
    _, _, major, minor, units, threads, _, shared, _ = rows[0]
    device = f"capability={major}{minor} units={units} unit_threads={threads} unit_shared={shared}"
    return staging.run_cuda(script_of(rows, paced), f"{settings} {device}", compare=False)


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
                    self.assertLessEqual(len(result.stderr.splitlines()), 60)

    def test_occupancy_is_kinetos(self) -> None:
        for recording in sorted(RECORDINGS.glob("*.tsv")):
            rows = rows_of(recording)
            names = {row[1]: row[2] for row in rows if row[0] == "name"}
            ours = {
                (k["name"], *s["grid"], *s["block"], s["registers"], s["static_shared_bytes"]): s[
                    "occupancy"
                ]["percent"]
                for k in replay(recording).report["kernels"]
                for s in k["shapes"]
                if "other" not in s
            }
            theirs = {
                (names[r[6]], *map(int, r[7:15])): int(r[15]) for r in rows if r[0] == "kernel"
            }
            for shape, percent in ours.items():
                # Kineto gives 0 for a kernel that has opted in to over 48 KiB of shared memory.
                if theirs[shape] or int(shape[-1]) <= 48 * 1024:
                    self.assertAlmostEqual(percent, theirs[shape], delta=1, msg=shape)

    @unittest.skipIf(harness.SANITIZED, "too slow under a sanitizer to keep the recorded pace")
    def test_findings_at_the_recorded_pace(self) -> None:
        for recording in sorted(RECORDINGS.glob("*.tsv")):
            result = replay(recording, paced=True)
            print(result.stderr)
            findings = result.report["findings"]
            self.assertEqual([row["kind"] for row in findings], FINDINGS[recording.stem])
            if recording.stem == "alexnet-a100":
                self.assertRegex(findings[0]["message"], r"idled 9.[67]\d s .*warmup.forward")


if __name__ == "__main__":
    if not any(RECORDINGS.glob("*.tsv")):
        harness.skip_all("needs a folder of recordings (GPUSCOPE_RECORDINGS_DIR)")
    staging.main()
