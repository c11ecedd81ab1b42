"""The scope as a decorator. Frameworks ask what kind of function they are given, so a wrapper is of
the same kind as what it wraps."""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any

from . import _torch_compile
from ._loading import tell
from ._scope import scope


def decorate(function: Any, name: str) -> Any:
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(decorate(function.__func__, name))
    if isinstance(function, property):
        return function.getter(decorate(function.fget, name))
    if inspect.isasyncgenfunction(function):
        wrapper = _around_async_generator(function, name)
    elif inspect.iscoroutinefunction(function):
        wrapper = _around_coroutine(function, name)
    elif inspect.isgeneratorfunction(function):
        wrapper = _around_generator(function, name)
    elif inspect.isfunction(function):
        wrapper = _around_function(function, name)
    elif isinstance(function, type) or not callable(function):
        # A wrapper could not take the place of a class.
        tell(f"the scope {name!r} is left out, as it is on no function; decorate the methods")
        return function
    else:
        return _Callable(function, name)
    # torch.compile and profilers tell functions apart by their code objects.
    wrapper.__code__ = wrapper.__code__.replace(co_name=f"scope {name!r}")
    return functools.wraps(function)(wrapper)


class _Callable:
    """For a model, a compiled kernel or a cache, whose attributes the program still needs."""

    def __init__(self, function: Any, name: str) -> None:
        vars(self).update(__wrapped__=function, _scope_name=name, __doc__=function.__doc__)
        vars(self)["__module__"] = getattr(function, "__module__", None)

    def __call__(self, /, *args: object, **keywords: object) -> Any:
        with scope(self._scope_name):
            return self.__wrapped__(*args, **keywords)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        bind = getattr(type(self.__wrapped__), "__get__", None)
        return (
            _Callable(bind(self.__wrapped__, instance, owner), self._scope_name) if bind else self
        )

    def __getitem__(self, key: object) -> Any:
        """Numba and Triton launch as `kernel[grid](...)`."""
        return decorate(self.__wrapped__[key], self._scope_name)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.__wrapped__, name, value)

    def __reduce__(self) -> str | tuple[type[_Callable], tuple[object, str]]:
        global_name: str = getattr(self, "__name__", "")
        if getattr(sys.modules.get(self.__module__), global_name, None) is self:
            return global_name
        return _Callable, (self.__wrapped__, self._scope_name)


def _around_function(function: Any, name: str) -> Any:
    def wrapper(*args: object, **keywords: object) -> Any:
        if _torch_compile.is_tracing():
            _torch_compile.explain()
            return function(*args, **keywords)
        with scope(name):
            return function(*args, **keywords)

    return wrapper


def _around_coroutine(function: Any, name: str) -> Any:
    async def wrapper(*args: object, **keywords: object) -> Any:
        with scope(name):
            return await function(*args, **keywords)

    return wrapper


# The scope is closed at each yield, so that it holds none of the consumer's time or launches.


def _around_generator(function: Any, name: str) -> Any:
    def wrapper(*args: object, **keywords: object) -> Any:
        generator = function(*args, **keywords)
        resume, given = generator.send, None
        while True:
            try:
                with scope(name):
                    items = [resume(given)]
            except StopIteration as end:
                return end.value
            try:
                # No variable keeps the item, which may hold much of a GPU's memory.
                resume, given = generator.send, (yield items.pop())
            except BaseException as error:
                resume, given = generator.throw, error

    return wrapper


def _around_async_generator(function: Any, name: str) -> Any:
    async def wrapper(*args: object, **keywords: object) -> Any:
        generator = function(*args, **keywords)
        # The event loop must not learn of this generator, or it would close both at once.
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, lambda dropped: None)
        step = generator.asend(None)
        sys.set_asyncgen_hooks(*hooks)
        while True:
            try:
                with scope(name):
                    items = [await step]
            except StopAsyncIteration:
                return
            try:
                step = generator.asend((yield items.pop()))
            except BaseException as error:
                step = generator.athrow(error)

    return wrapper
