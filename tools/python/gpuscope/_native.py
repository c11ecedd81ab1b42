"""The functions of <gpuscope/gpuscope.h>."""

from __future__ import annotations

import ctypes
from ctypes import c_double, c_int, c_void_p
from typing import Any, Callable, NewType

from ._loading import library

#: A pointer to a gpuscope_call, which it keeps alive.
Call = NewType("Call", "ctypes._CArgObject")
_CallMembers = c_void_p * 2


def new_call() -> Call:
    return ctypes.byref(_CallMembers())  # type: ignore[return-value]


def _export(name: str) -> Any:
    return f"gpuscope_{name}", library


def _slow(name: str, result: Any = None, *arguments: Any) -> Any:
    """Other Python threads run meanwhile."""
    return ctypes.CFUNCTYPE(result, *arguments)(_export(name))


def _quick(name: str, result: Any = None, *arguments: Any) -> Any:
    """Keeps the interpreter's lock, since to give it up could cost a thread its turn. Pointers pass
    fastest when their types are not declared."""
    function: Any = ctypes.PYFUNCTYPE(result)(_export(name))
    function.argtypes = arguments or None
    return function


open_call: Callable[[Call, bytes], None] = _quick("open")
open_under: Callable[[Call, bytes, Call | None], None] = _quick("open_under")
open_detached: Callable[[Call, bytes, Call | None], None] = _quick("open_detached")
close_call: Callable[[Call], None] = _quick("close")
set_current: Callable[[Call | None], None] = _quick("set_current")
declare_work: Callable[[float, float], None] = _quick("declare_work", None, c_double, c_double)
enabled: Callable[[], int] = _quick("enabled", c_int)
pause: Callable[[], None] = _slow("pause")
resume: Callable[[], None] = _slow("resume")
reset: Callable[[], None] = _slow("reset")
finish: Callable[[], None] = _slow("finish")
snapshot_json: Callable[[], int | None] = _slow("snapshot_json", c_void_p)
free: Callable[[int], None] = _slow("free", None, c_void_p)
