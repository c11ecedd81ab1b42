"""Reads Prometheus' text format strictly, and finds Prometheus' own programs."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

import harness

Series = list[tuple[dict[str, str], float]]

_VERSIONS = Path(os.environ.get("GPUSCOPE_OTHER_VERSIONS_DIR", harness.ROOT / "build/versions"))
_SEARCHED = f"{_VERSIONS}/prometheus/usr/bin:{os.environ['PATH']}"
PROMTOOL = shutil.which("promtool", path=_SEARCHED)
NODE_EXPORTER = shutil.which("prometheus-node-exporter", path=_SEARCHED)
_LABEL = r'(\w+)="((?:[^"\\\n]|\\["\\n])*)"'


def parse(text: str) -> dict[str, Series]:
    """By name. It refuses a repeated series or label, which promtool lets pass."""
    metrics: dict[str, Series] = {}
    seen = set()
    assert text.endswith("\n")
    for line in text.split("\n")[:-1]:
        if line.startswith("#"):
            continue
        whole = re.fullmatch(rf"(\w+)(?:\{{((?:{_LABEL},?)*)\}})? (?P<value>\S+)", line)
        assert whole, line
        pairs = re.findall(_LABEL, whole[2] or "")
        assert len(dict(pairs)) == len(pairs), line
        labels = {
            name: re.sub(r"\\(.)", lambda m: "\n" if m[1] == "n" else m[1], value)
            for name, value in pairs
            if value
        }
        identity = (whole[1], frozenset(labels.items()))
        assert identity not in seen, line
        seen.add(identity)
        metrics.setdefault(whole[1], []).append((labels, float(whole["value"])))
    return metrics


def by_label(series: Series, name: str) -> dict[str, float]:
    return {labels[name]: value for labels, value in series}


def complaints_of_promtool(text: str) -> str:
    command = [str(PROMTOOL), "check", "metrics"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    return (done.stdout + done.stderr).decode() + "failed" * bool(done.returncode)
