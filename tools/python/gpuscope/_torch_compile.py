"""torch.compile cannot trace a call into C. It would break the graph there, or fail with
fullgraph=True, so scopes make none while it traces."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Callable

from ._imports import after_import
from ._loading import tell

is_loaded = False
is_tracing: Callable[[], bool] = bool
_has_explained = False


def explain() -> None:
    global _has_explained
    if not _has_explained:
        _has_explained = True
        tell(
            "scopes inside code that torch.compile traces are left out, so that it compiles the "
            "same; their kernels count in the scope around the compiled call"
        )


def _meet_dynamo(dynamo: ModuleType) -> None:
    global is_loaded, is_tracing
    is_compiling = getattr(sys.modules.get("torch.compiler"), "is_dynamo_compiling", None)
    if is_compiling and hasattr(dynamo, "assume_constant_result"):  # from PyTorch 2.3
        dynamo.assume_constant_result(explain)  # so it is called while tracing, and not traced
        is_loaded, is_tracing = True, is_compiling


after_import("torch._dynamo", _meet_dynamo)
