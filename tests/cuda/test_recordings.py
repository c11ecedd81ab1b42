"""Recordings of real GPU runs give the figures that were worked out from their rows."""

from __future__ import annotations

import json
import unittest
from bisect import bisect
from collections import Counter, defaultdict

import harness
import staging
from harness import NOTHING_LOST, Json
from recordings import RECORDINGS, replay, rows_of

INFERRED = "(other threads)"
# Each was checked against the rows of its recording.
FINDINGS = {
    "alexnet-a100": ["idle", "compilation"],
    "graphs-a100": ["stalled_queue", "dominant_kernel"],
    "resnet-v100": [],
}


def blocked_calls(rows: list[list[str]]) -> list[int]:
    """How long each call took that waited, by what the device's rows show of its queue."""
    work = [row for row in rows if row[0] in ("kernel", "copy", "memset")]
    calls = [row for row in rows if row[0] == "call"]
    by_call, ends = defaultdict(list), defaultdict(list)
    for row in sorted(work, key=lambda row: int(row[4])):
        by_call[row[5]].append(row)
        ends[row[2]].append(int(row[4]))
    recorded = {call[4] for call in calls}
    queued = Counter(row[2] for row in work if row[5] not in recorded)
    blocked = []
    for call in calls:
        ns, own = int(call[3]) - int(call[2]), by_call[call[4]]
        queued.update(row[2] for row in own)
        if not own:
            blocked.append(ns)
        elif "pageable" in own[0]:
            blocked += [ns] * (ns >= 200_000)
        elif queued[own[0][2]] - bisect(ends[own[0][2]], int(call[2])) >= 850:
            blocked += [ns] * (ns >= 50_000)
    return blocked


def without_inference(scopes: list[Json]) -> list[Json]:
    """The rows that have kernels, with inferred ones taken back to their own thread's path."""
    rows: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for scope in scopes:
        path = scope["path"]
        own = path[path.index(INFERRED) + 1 :] if INFERRED in path else path
        rows[tuple(own)].update({k: v for k, v in scope.items() if isinstance(v, int)})
    return [{**row, "path": list(path)} for path, row in rows.items() if row["kernel_count"]]


def launched_during(rows: list[list[str]], scope: str, thread: str) -> list[int]:
    """The times of the kernels that one thread launched while another had that scope open."""
    names = {row[1]: row[2] for row in rows if row[0] == "name"}
    stack, calls = [], set()
    for row in rows:
        if row[0] == "enter" and row[1] != thread:
            stack.append(names[row[3]])
        elif row[0] == "leave" and row[1] != thread:
            stack.pop()
        elif row[0] == "call" and row[1] == thread and scope in stack:
            calls.add(row[4])
    return [int(row[4]) - int(row[3]) for row in rows if row[0] == "kernel" and row[5] in calls]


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
                        without_inference(report["scopes"]), expected["scopes"], "path"
                    )
                    self.assertLessEqual(len(result.stderr.splitlines()), 60)

    def test_the_backward_pass_holds_what_autograd_launched(self) -> None:
        # The recordings have no thread names. Without one, the thread's own scopes stay on top.
        for stem, name, share in (("resnet-v100", "", 0.95), ("graphs-a100", "pt_autograd_0", 1)):
            with self.subTest(stem):
                recording = RECORDINGS / f"{stem}.tsv"
                times = launched_during(rows_of(recording), "## backward ##", "1")
                result = replay(recording, thread_name=name)
                rows = [
                    row
                    for row in result.report["scopes"]
                    if {"## backward ##", INFERRED} <= set(row["path"])
                ]
                self.assertGreater(len(times), 1000)
                self.assertGreaterEqual(sum(r["kernel_count"] for r in rows), share * len(times))
                self.assertGreaterEqual(sum(r["kernel_ns"] for r in rows), share * sum(times))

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
    def test_waiting_and_findings_at_the_recorded_pace(self) -> None:
        for recording in sorted(RECORDINGS.glob("*.tsv")):
            result = replay(recording, paced=True)
            print(result.stderr)
            blocked, scopes = blocked_calls(rows_of(recording)), result.report["scopes"]
            waits = sum(scope["wait_count"] for scope in scopes)
            self.assertAlmostEqual(waits, len(blocked), delta=0.02 * len(blocked) + 1)
            self.assertGreater(sum(scope["wait_ns"] for scope in scopes), 0.95 * sum(blocked))
            # A busy machine stalls the replay itself.
            findings = [row for row in result.report["findings"] if row["kind"] != "slow_calls"]
            self.assertEqual([row["kind"] for row in findings], FINDINGS[recording.stem])
            if recording.stem == "alexnet-a100":
                self.assertAlmostEqual(result.report["compile_ns"], 3.06e9, delta=0.3e9)
                self.assertRegex(
                    findings[0]["message"],
                    r"idled 6.[67]\d s, apart from compiling.*warmup.forward",
                )


if __name__ == "__main__":
    if not any(RECORDINGS.glob("*.tsv")):
        harness.skip_all("needs a folder of recordings (GPUSCOPE_RECORDINGS_DIR)")
    staging.main()
