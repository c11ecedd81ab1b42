"""What the tests of other libraries' annotations share."""

from __future__ import annotations


import harness
from harness import Env, Json, Run

LIBRARY = harness.BUILD / "lib/libgpuscope.so"


def profile(*argv: object, env: Env | None = None) -> Run:
    """Under `gpuscope run`, which must leave the program's output and exit code as they are."""
    plain = harness.run(argv, {**(env or {}), "GPUSCOPE": None})
    result = harness.run([harness.program("gpuscope"), "run", "--", *argv], env)
    assert (result.code, result.stdout) == (plain.code, plain.stdout), (result, plain)
    assert result.code == 0, result
    return result


def by_path(report: Json, key: str) -> Json:
    """That figure of each scope in which it is not 0 or absent."""
    return {"/".join(row["path"]): row[key] for row in report["scopes"] if row.get(key)}
