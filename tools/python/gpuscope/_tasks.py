"""Scopes in asyncio. A task keeps its open scopes in a context variable, and the event loop is made
to tell gpuscope the innermost one whenever it runs a step of that task."""

from __future__ import annotations

import functools
import os
import sys
from contextvars import ContextVar
from types import ModuleType
from typing import Any, Callable

from ._imports import after_import
from ._native import Call, close_call, new_call, open_detached, open_under, set_current


class TaskScope:
    """An open call that lies on no thread's stack. Tasks that are created in it inherit it."""

    __slots__ = ("call", "outer", "is_withdrawn")

    def __init__(self, name: bytes) -> None:
        self.call = call = new_call()
        self.outer = outer = _innermost(task_scope.get())
        self.is_withdrawn = False
        open_detached(call, name, outer.call if outer else None)
        task_scope.set(self)
        set_current(call)

    def close(self, is_abandoned: bool) -> None:
        """A generator that is dropped is closed late, in a copy of the context that ran it."""
        close_call(self.call)
        if _innermost(task_scope.get()) is self and not is_abandoned:
            outer = _innermost(self.outer)
            self.outer = None  # or a chain of tasks that each start the next would keep them all
            task_scope.set(outer)
            set_current(outer.call if outer else None)
        else:
            self.is_withdrawn = True
            if running_loop():
                set_current(_current_call())


class ThreadScope:
    """The outermost scope in a thread that has been given a task's context."""

    __slots__ = ("call", "inherited")

    def __init__(self, name: bytes) -> None:
        self.call = new_call()
        self.inherited = task_scope.get()
        open_under(self.call, name, _current_call())
        task_scope.set(None)

    def close(self, is_abandoned: bool) -> None:
        close_call(self.call)
        if not is_abandoned and task_scope.get() is None:
            task_scope.set(self.inherited)


task_scope: ContextVar[TaskScope | None] = ContextVar("gpuscope", default=None)
running_loop: Callable[[], object] = type(None)
#: Until then, scopes are spared the search for a task.
loop_has_run = False


def open_scope(name: bytes) -> TaskScope | ThreadScope | None:
    """None in code that has nothing to do with a task."""
    if running_loop():
        return TaskScope(name)
    return ThreadScope(name) if task_scope.get() else None


def _innermost(scope: TaskScope | None) -> TaskScope | None:
    while scope and scope.is_withdrawn:
        scope = scope.outer
    return scope


def _current_call() -> Call | None:
    scope = _innermost(task_scope.get())
    return scope.call if scope else None


def _run_in(call: Call | None, function: Callable[..., object], *arguments: object) -> object:
    global loop_has_run
    loop_has_run = True
    set_current(call)
    try:
        return function(*arguments)
    finally:
        set_current(None)


def _run_step(function: Callable[..., object], *arguments: object) -> object:
    return _run_in(_current_call(), function, *arguments)


def _follow_handles(handle_class: Any) -> None:
    run = handle_class._run

    @functools.wraps(run)
    def run_in_its_scope(handle: Any) -> object:
        scope = _innermost(handle._context.get(task_scope))
        return _run_in(scope.call if scope else None, run, handle)

    handle_class._run = run_in_its_scope


def _follow_callbacks(loop_class: Any) -> None:
    """For a loop whose handles are compiled. Every step of a task comes through this method."""
    call_soon = loop_class.call_soon

    @functools.wraps(call_soon)
    def call_soon_in_its_scope(loop: Any, callback: Any, *args: object, context: Any = None) -> Any:
        return call_soon(loop, _run_step, callback, *args, context=context)

    loop_class.call_soon = call_soon_in_its_scope


def _follow_threads(loop_class: Any) -> None:
    """A task that hands a function to a thread has its launches too. asyncio.to_thread does so."""
    run_in_executor = loop_class.run_in_executor

    @functools.wraps(run_in_executor)
    def run_in_tasks_scope(loop: Any, executor: Any, func: Any, *args: object) -> Any:
        threads = getattr(sys.modules.get("concurrent.futures.thread"), "ThreadPoolExecutor", None)
        call = _current_call()
        if call and (executor is None or type(executor) is threads):  # others may pickle it
            return run_in_executor(loop, executor, _run_in, call, func, *args)
        return run_in_executor(loop, executor, func, *args)

    loop_class.run_in_executor = run_in_tasks_scope


def _follow_eager_tasks(loop_class: Any) -> None:
    """From Python 3.12, a task's first step can run inside the call that creates it."""
    create_task = loop_class.create_task

    @functools.wraps(create_task)
    def create_task_and_return(loop: Any, *args: object, **keywords: object) -> Any:
        try:
            return create_task(loop, *args, **keywords)
        finally:
            if running_loop():
                set_current(_current_call())

    loop_class.create_task = create_task_and_return


def _follow_loop(loop_class: Any) -> None:
    _follow_threads(loop_class)
    if sys.version_info >= (3, 12):
        _follow_eager_tasks(loop_class)


def _meet_asyncio(asyncio: ModuleType) -> None:
    global loop_has_run, running_loop
    _follow_handles(asyncio.Handle)
    _follow_loop(asyncio.BaseEventLoop)
    running_loop = asyncio._get_running_loop
    loop_has_run = bool(running_loop())


def _meet_uvloop(uvloop: ModuleType) -> None:
    _follow_callbacks(uvloop.Loop)
    _follow_loop(uvloop.Loop)


if hasattr(os, "register_at_fork"):  # a child starts with no open scope
    os.register_at_fork(after_in_child=lambda: task_scope.set(None))
after_import("asyncio", _meet_asyncio)
after_import("uvloop", _meet_uvloop)
