"""A real NVML on a real NVIDIA GPU."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import harness

HERE = Path(__file__).parent


class Recording(unittest.TestCase):
    def record(self, name: str, *arguments: str) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(os.environ.get("GPUSCOPE_RECORD_DIR", scratch), name)
            file.parent.mkdir(parents=True, exist_ok=True)
            argv = [sys.executable, str(HERE / "record_nvml.py"), str(file), *arguments]
            subprocess.run(argv, check=True, timeout=90)
            calls = [json.loads(line) for line in file.read_text().splitlines()]
        answered = {each["call"] for each in calls if each.get("status") == 0}
        self.assertLessEqual({"Init_v2", "DeviceGetHandleByUUID", "DeviceGetClockInfo"}, answered)

    def test_record(self) -> None:
        self.record("nvml.jsonl")

    @unittest.skipIf(os.geteuid(), "the other recording is unprivileged already")
    def test_record_without_privileges(self) -> None:
        self.record("nvml-unprivileged.jsonl", "unprivileged")


if __name__ == "__main__":
    if not harness.gpu_count():
        harness.skip_all("needs an NVIDIA GPU")
    harness.main()
