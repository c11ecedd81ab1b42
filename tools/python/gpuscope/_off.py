"""What the package is while gpuscope is off. It imports nothing."""

from __future__ import annotations


class scope:
    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        pass

    def __call__(self, function: object) -> object:
        refuse_bare_decorator(self._name)
        return function


def refuse_bare_decorator(name: object) -> None:
    """Without a name, the decorator takes the function's place and would never call it."""
    if callable(name):
        raise TypeError('the decorator needs a name, as in @gpuscope.scope("step")')


def declare_work(bytes: float = 0, flops: float = 0) -> None:
    pass


def enabled() -> bool:
    return False


def pause() -> None:
    pass


def resume() -> None:
    pass


def reset() -> None:
    pass


def finish() -> None:
    pass


def snapshot() -> None:
    pass
