"""Which GPU kernels ran in each scope of a program, and for how long.

    import gpuscope

    @gpuscope.scope("step")
    def step(batch):
        with gpuscope.scope("forward"):
            ...

Run the program with GPUSCOPE=1, or under `gpuscope run`, and read the summary on standard error at
exit. Otherwise no library is loaded, and these functions do nothing.
"""

import os as _os

__all__ = ["declare_work", "enabled", "finish", "pause", "reset", "resume", "scope", "snapshot"]

TYPE_CHECKING = False  # as typing's, which takes long to import


def _is_on() -> bool:
    letters = (c if c.isalnum() else " " for c in _os.environ.get("GPUSCOPE", "").lower())
    if set("".join(letters).split()) <= {"0", "off", "false", "no"}:
        return False
    from . import _loading

    return _loading.library is not None


if TYPE_CHECKING or _is_on():
    from ._control import declare_work, enabled, finish, pause, reset, resume, snapshot
    from ._scope import scope
else:
    from ._off import declare_work, enabled, finish, pause, reset, resume, scope, snapshot
