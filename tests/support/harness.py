"""Runs a program as a user would, and checks what holds for every run of gpuscope."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Env = Mapping[str, object]

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUSCOPE_BUILD_DIR", ROOT / "build/default")).resolve()
SANITIZED = bool(os.environ.get("GPUSCOPE_SANITIZE"))
takes_signals = unittest.skipIf(
    "thread" in os.environ.get("GPUSCOPE_SANITIZE", ""), "the thread sanitizer keeps its signals"
)
THOROUGH = bool(os.environ.get("GPUSCOPE_TEST_ALL"))
WINDOWS = bool(os.environ.get("GPUSCOPE_WINDOWS"))
WINE = os.environ.get("GPUSCOPE_WINE", "")
SKIPPED = 77
TSAN_OPTIONS = (
    "die_after_fork=0:atexit_sleep_ms=0:handle_sigfpe=0:handle_segv=0:"
    f"suppressions='{ROOT}/tests/support/tsan.supp'"
)
only_with_all = unittest.skipUnless(THOROUGH, "needs tools/test --all")
NOTHING_LOST = {"dropped": 0, "untimed": 0, "missing": 0, "pending": 0}
SCHEMA: Json = json.loads((ROOT / "docs/report.schema.json").read_text())

_not_checked: set[str] = set()
_OUR_VARIABLES = re.compile(
    r"GPUSCOPE.*|STAND_IN.*|OPENCL_LAYERS|CUDA_(HOME|PATH|INJECTION64_PATH)|CONDA_PREFIX"
    r"|VIRTUAL_ENV|KUBERNETES_SERVICE_HOST|RANK|.*_RANK|WORLD_SIZE|SLURM_.*"
)


def program(name: str) -> Path:
    return BUILD / "bin" / (name + ".exe" * WINDOWS)


def native(value: object) -> str:
    """A path as the program under test would write it; anything else as it is."""
    return "Z:" + str(value).replace("/", "\\") if WINE and isinstance(value, Path) else str(value)


def resolved(schema: Json) -> Json:
    if "$ref" not in schema:
        return schema
    target = SCHEMA
    for key in schema["$ref"].split("/")[1:]:
        target = target[key]
    return target


def properties_of(schema: Json) -> Json:
    """Of the object that `schema` describes, or of each object in such a list; else empty."""
    schema = resolved(schema)
    return properties_of(schema["items"]) if "items" in schema else schema.get("properties", {})


def _check_keys(value: object, properties: Json, place: str) -> None:
    """The schema allows unknown keys, for later releases. This release may write none."""
    if isinstance(value, list):
        for item in value:
            _check_keys(item, properties, place)
    elif isinstance(value, dict):
        for key, member in value.items():
            assert key in properties, f"the schema has no {place}{key}"
            if isinstance(member, (list, dict)):
                _check_keys(member, properties_of(properties[key]), f"{place}{key}.")


def validate(report: Json) -> None:
    _check_keys(report, properties_of(SCHEMA), "")
    if SANITIZED:  # the same reports are checked without a sanitizer
        return
    try:
        import jsonschema
    except ImportError:  # tools/test installs it, except with --headers
        _not_checked.add("checking reports against the schema's types: needs Python's jsonschema")
        return
    short = {key: rows[:200] if isinstance(rows, list) else rows for key, rows in report.items()}
    jsonschema.Draft202012Validator(SCHEMA).validate(short)


@dataclass
class Run:
    code: int
    stdout: str
    stderr: str
    seconds: float
    reports: list[Json]
    #: Set by `run_unharmed`.
    seconds_when_off: float = 0

    @property
    def report(self) -> Json:
        assert len(self.reports) == 1, f"{len(self.reports)} reports\n{self.stderr}"
        return self.reports[0]

    @property
    def text(self) -> str:
        """Standard error with its line wrapping undone."""
        return " ".join(self.stderr.split())

    def _one(self, table: str, **wanted: object) -> Json:
        rows: list[Json] = self.report[table]
        found = [row for row in rows if all(row.get(k) == v for k, v in wanted.items())]
        assert len(found) == 1, f"{len(found)} {table} with {wanted}\n{self.stderr}"
        return found[0]

    def scope(self, *path: str) -> Json:
        return self._one("scopes", path=list(path))

    def kernel(self, name: str, device: int = 0) -> Json:
        return self._one("kernels", name=name, device=device)

    def copies(self, direction: str) -> Json:
        return self._one("copies", direction=direction)

    def error(self, call: str) -> Json:
        return self._one("errors", call=call)

    def capability(self, name: str = "cuda.kernels") -> Json:
        backend, capability = name.split(".")
        return self._one("capabilities", backend=backend, name=capability)

    def reason(self, name: str = "cuda.kernels") -> Json:
        row = self.capability(name)
        assert "reason" in row, f"{row}\n{self.stderr}"
        reason: Json = row["reason"]
        return reason


def environment(changes: Env) -> dict[str, str]:
    """This process's, without whatever would steer gpuscope. None unsets a variable."""
    merged: dict[str, object] = {
        **{name: value for name, value in os.environ.items() if not _OUR_VARIABLES.fullmatch(name)},
        # The runtime is never destroyed, and vendors' libraries leak.
        "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0:handle_sigfpe=0:handle_segv=0",
        "TSAN_OPTIONS": TSAN_OPTIONS,
        # Intel's driver loads its parts with RTLD_DEEPBIND, at which a sanitizer ends the process.
        **({"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"} if SANITIZED else {}),
        **changes,
    }
    return {name: native(value) for name, value in merged.items() if value is not None}


def read_reports(directory: str | Path) -> list[Json]:
    reports = [json.loads(p.read_bytes()) for p in sorted(Path(directory).glob("*.gpuscope.json"))]
    for report in reports:
        validate(report)
    return reports


def run(
    argv: Sequence[object], env: Env | None = None, stdin: str = "", cwd: Path | None = None
) -> Run:
    """With GPUSCOPE=1 and a fresh GPUSCOPE_OUT, unless `env` says otherwise."""
    result = _run_once(argv, env, stdin, cwd)
    if not _has_wine_failed(result):
        return result
    print(f"Wine itself failed with {result.code}, so {argv[0]} runs once more", file=sys.stderr)
    return _run_once(argv, env, stdin, cwd)


def _has_wine_failed(result: Run) -> bool:
    """Now and then Wine 8 does not start, or dies of a signal when a thread ends together with its
    process, also without gpuscope. A Windows program that crashes gives a code, never a signal."""
    # A stack overflow gives a silent 1 too, but by then the start-up snapshot is there.
    never_started = result.code == 1 and not (result.stdout or result.stderr or result.reports)
    return bool(WINE) and (result.code < 0 or never_started)


def _run_once(argv: Sequence[object], env: Env | None, stdin: str, cwd: Path | None) -> Run:
    with tempfile.TemporaryDirectory() as out:
        start = time.monotonic()
        done = subprocess.run(
            [WINE] * bool(WINE) + [native(word) for word in argv],
            cwd=cwd,
            env=environment({"GPUSCOPE": "1", "GPUSCOPE_OUT": Path(out), **(env or {})}),
            input=stdin.encode(errors="surrogateescape"),
            capture_output=True,
            timeout=60,
            check=False,
        )
        seconds = time.monotonic() - start
        if WINDOWS:
            done.stdout = done.stdout.replace(b"\r\n", b"\n")
        stderr = done.stderr.decode()
        assert not re.search(r"Sanitizer|runtime error:|BREACH", stderr), stderr
        assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", stderr), repr(stderr)
        for line in stderr.splitlines():
            assert (
                len(line) <= 100 or line.startswith("gpuscope: ") or re.search(r"/|:\\", line)
            ), line
        stdout = done.stdout.decode(errors="replace")
        return Run(done.returncode, stdout, stderr, seconds, read_reports(out))


def run_unharmed(
    argv: Sequence[object], env: Env | None = None, stdin: str = "", cwd: Path | None = None
) -> Run:
    """Also runs with gpuscope off, which must be silent and give the same output and exit code."""
    off = run(argv, {**(env or {}), "GPUSCOPE": None}, stdin, cwd)
    on = run(argv, env, stdin, cwd)
    assert "gpuscope" not in off.stderr and not off.reports, off
    assert (on.code, on.stdout) == (off.code, off.stdout), (on, off)
    on.seconds_when_off = off.seconds
    return on


def gpu_count() -> int:
    """Asked in a child process, so that this one holds no driver."""
    probe = (
        "import ctypes as c; d = c.CDLL('libcuda.so.1'); n = c.c_int(); "
        "d.cuInit(0) or d.cuDeviceGetCount(c.byref(n)); print(n.value)"
    )
    done = subprocess.run([sys.executable, "-c", probe], capture_output=True, check=False)
    return int(done.stdout or 0)


def keep_recording(name: str, content: str) -> None:
    """For the archive that `tools/test --gpu` leaves."""
    if folder := os.environ.get("GPUSCOPE_RECORD_DIR"):
        Path(folder, name).write_text(content)


def skip_all(reason: str) -> None:
    print(f"SKIPPED: {reason}")
    sys.exit(SKIPPED)


def main() -> None:
    """GPUSCOPE_TEST_CASE picks the cases that have it in their name."""
    wanted = os.environ.get("GPUSCOPE_TEST_CASE")
    argv = sys.argv + (["-k", wanted] if wanted else [])
    result = unittest.main(argv=argv, exit=False, verbosity=2).result
    if wanted and not result.testsRun:
        skip_all(f"no case of {Path(argv[0]).name} has {wanted} in its name")
    for check in _not_checked:
        print(f"SKIPPED: {check}")
    for test, reason in result.skipped:
        print(f"SKIPPED: {test.id().split('.', 1)[-1]}: {reason}")
    all_skipped = len(result.skipped) == result.testsRun
    sys.exit(1 if not result.wasSuccessful() else SKIPPED if all_skipped else 0)
