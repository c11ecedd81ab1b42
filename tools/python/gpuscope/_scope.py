"""The scope as a context manager."""

from __future__ import annotations

import sys
from _thread import get_ident
from typing import Any, Callable, TypeVar, Union

from . import _tasks, _torch_compile
from ._native import Call, close_call, new_call, open_call
from ._off import refuse_bare_decorator
from ._tasks import TaskScope, ThreadScope

Function = TypeVar("Function", bound=Callable[..., Any])
Opened = Union[Call, TaskScope, ThreadScope]

# To make a call takes as long as to open and close it.
_spare_calls: list[Call] = []
_CallType: Any = type(new_call())
_encoded: dict[str, bytes] = {}


class scope:
    """GPU work that is launched in this block, or decorated function, is reported under `name`.

    A scope never waits for the GPU. In asyncio, scopes nest by task.
    """

    __slots__ = ("_name", "_call", "_further")

    def __init__(self, name: str) -> None:
        self._name: Any = name
        self._call: Opened | None = None
        #: One object can be open several times: by recursion, or in several threads or tasks.
        self._further: dict[object, list[Opened]] | None = None

    def __enter__(self) -> None:
        if _torch_compile.is_loaded and _torch_compile.is_tracing():
            return _torch_compile.explain()
        try:
            name = _encoded.get(self._name) or _encode(self._name)
        except Exception:  # whatever passes for a name with gpuscope off must pass with it on
            name = _encode(type(self._name).__name__)
        call: Opened | None = _tasks.open_scope(name) if _tasks.loop_has_run else None
        if call is None:
            try:
                call = _spare_calls.pop()
            except IndexError:
                call = new_call()
            open_call(call, name)
        if self._call is None and self._further is None:
            self._call = call
        else:
            self._keep_further(call)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        call: Any
        if self._further is None:
            call, self._call = self._call, None
        else:
            call = self._take_further(self._further)
        if type(call) is _CallType:
            close_call(call)
            _spare_calls.append(call)
        elif call is not None:
            call.close(is_abandoned=kind is GeneratorExit)

    def __call__(self, function: Function) -> Function:
        """A coroutine is one call. A generator is one call each time that it is resumed."""
        from ._decorators import decorate

        refuse_bare_decorator(self._name)
        wrapper: Function = decorate(function, self._name)
        return wrapper

    def __reduce__(self) -> tuple[type[scope], tuple[str]]:
        """A copy is not open."""
        return scope, (self._name,)

    def _keep_further(self, call: Opened) -> None:
        if self._further is None:
            self._further = {}
        self._further.setdefault(_owner(), []).append(call)

    def _take_further(self, further: dict[object, list[Opened]]) -> Opened | None:
        owner = _owner()
        if owner not in further:
            if self._call is not None or not further:
                call, self._call = self._call, None
                return call
            owner = next(iter(further))  # a generator that has moved to another thread or task
        call = further[owner].pop()
        if not further[owner]:
            del further[owner]
        return call


def _owner() -> object:
    return (_tasks.running_loop() and sys.modules["asyncio"].current_task()) or get_ident()


def _encode(name: object) -> bytes:
    """As a C string. Recent names are remembered."""
    encoded = name if isinstance(name, bytes) else str(name).encode(errors="backslashreplace")
    encoded = encoded.replace(b"\0", b"\\x00")
    if type(name) is str and len(encoded) < 256:
        if len(_encoded) >= 4096:
            _encoded.clear()
        _encoded[name] = encoded
    return encoded
