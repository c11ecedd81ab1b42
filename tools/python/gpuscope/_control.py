"""The functions that declare work, steer the run and read its report."""

from __future__ import annotations

import ctypes
from typing import Any

from . import _native, _torch_compile


def declare_work(bytes: float = 0, flops: float = 0) -> None:
    """Adds to the bytes moved and floating-point operations done by the current scope's kernels.

    An amount that is negative or no finite number is ignored.
    """
    if _torch_compile.is_tracing():
        return
    _native.declare_work(_amount(bytes), _amount(flops))


def _amount(given: float) -> float:
    try:
        return float(given)
    except Exception:  # the same call passes with gpuscope off
        return 0


def enabled() -> bool:
    """Whether gpuscope is on and `finish` has not been called. A pause does not change it."""
    return _torch_compile.is_tracing() or bool(_native.enabled())


def pause() -> None:
    """Leaves out host time and launches, on every thread, until `resume`. Does not nest."""
    _native.pause()


def resume() -> None:
    """Ends a pause."""
    _native.resume()


def reset() -> None:
    """Forgets what was measured so far, and work already launched that has yet to run."""
    _native.reset()


def finish() -> None:
    """Reports now and stops; exit then adds nothing."""
    _native.finish()


def snapshot() -> dict[str, Any] | None:
    """The report so far, with the keys of a report file; None when gpuscope is off.

    It does not wait for the GPU: unfinished work counts as `lost.pending`.
    """
    import json

    text = _native.snapshot_json()
    if not text:
        return None
    try:
        report: dict[str, Any] = json.loads(ctypes.string_at(text))
        return report
    finally:
        _native.free(text)
