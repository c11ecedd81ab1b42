"""Acts on a module once the program has imported it. Importing it for the program could do harm:
gevent, for one, must come before asyncio."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable

from ._loading import tell

_actions: dict[str, Callable[[ModuleType], None]] = {}


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, real: Any, action: Callable[[ModuleType], None]) -> None:
        self._real, self._action = real, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._real
        self._real.exec_module(module)
        self._action(module)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _actions:
            return None
        for finder in sys.meta_path[sys.meta_path.index(_finder) + 1 :]:
            spec: Any = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
            if spec:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader, _actions[name])
                return spec  # type: ignore[no-any-return]
        return None


def after_import(name: str, action: Callable[[ModuleType], None]) -> None:
    """Calls `action` with the module: now, or when the program imports it."""

    def act(module: ModuleType) -> None:
        try:
            action(module)
        except Exception as error:
            tell(
                f"this {name} is not supported ({error}), so scopes that run in it may be misplaced"
            )

    if module := sys.modules.get(name):
        act(module)
    else:
        _actions[name] = act


_finder = _Finder()
sys.meta_path.insert(0, _finder)
