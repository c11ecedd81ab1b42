"""Replays recordings of real GPU runs through the stand-ins. docs/testing.md has the format."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path

import harness
import staging
from harness import Run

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


def script_of(rows: list[list[str]], paced: bool) -> str:
    """With `paced`, the host keeps to the recorded times, from just before its first launch, and
    each call takes as long as it did."""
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
            continue
        call = VERBS[row[6]] + when + f"\ttakes={int(row[3]) - int(row[2])}" * paced
        queued = work.pop(row[4], [])
        if VERBS[row[6]] == "graph":
            # The rows do not say which graph it was, so its size stands for it.
            lines += [f"plan{when}\t{fields}" for fields in queued]
            lines.append(f"{call}\thandle={len(queued)}")
        else:
            lines.append("\t".join([call, *queued]))
    lines += [f"plan\t{fields}" for without_call in work.values() for fields in without_call]
    return "\n".join([*lines, "unannounced\n"])


def rows_of(recording: Path) -> list[list[str]]:
    return [line.split("\t") for line in recording.read_text().splitlines()]


def replay(recording: Path, settings: str = "", paced: bool = False, thread_name: str = "") -> Run:
    """`thread_name` is that of the second thread."""
    rows = rows_of(recording)
    _, _, major, minor, units, threads, _, shared, _ = rows[0]
    device = f"capability={major}{minor} units={units} unit_threads={threads} unit_shared={shared}"
    naming = f"name_thread\tthread=1\tname={thread_name}\n" * bool(thread_name)
    return staging.run_cuda(naming + script_of(rows, paced), f"{settings} {device}", compare=False)
