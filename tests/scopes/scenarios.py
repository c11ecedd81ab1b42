"""Runs scopes_program.cpp."""

from __future__ import annotations

import harness
from harness import Run


def run(*arguments: object, **env: object) -> Run:
    variables: dict[str, object] = {"GPUSCOPE": "host", "GPUSCOPE_INTERVAL": "0", **env}
    result = harness.run([harness.program("scopes_program"), *arguments], variables)
    assert result.code == 0, result
    return result


def calls(result: Run) -> dict[str, int]:
    return {"/".join(row["path"]): row["calls"] for row in result.report["scopes"]}
