"""Finds libgpuscope, and has the vendors' libraries report to it."""

from __future__ import annotations

import ctypes
import os
import sys

_NAME = "libgpuscope.dll" if sys.platform == "win32" else "libgpuscope.so.0"
_CUDA_VARIABLE = "CUDA_INJECTION64_PATH"


def tell(line: str) -> None:
    try:
        if sys.stderr:
            sys.stderr.write(f"gpuscope: {line}\n")
    except (OSError, ValueError):  # the program has closed it
        pass


def _already_loaded(name: str) -> ctypes.CDLL | None:
    try:
        if sys.platform == "win32":
            find = ctypes.WinDLL("kernel32").GetModuleHandleW
            find.restype = ctypes.c_void_p
            handle = find(name)
            return ctypes.CDLL(name, handle=handle) if handle else None
        return ctypes.CDLL(name, os.RTLD_NOLOAD)
    except OSError:
        return None


def _own_library() -> str:
    """An installation says where it is under the prefix, which is some folder above this one."""
    folder = os.path.dirname(os.path.abspath(__file__))
    try:
        with open(os.path.join(folder, "library_path.txt"), encoding="utf-8") as file:
            under_prefix = file.read().strip()
    except FileNotFoundError:
        return _NAME  # a checkout, so it is left to the system's search
    while folder != (folder := os.path.dirname(folder)):
        if os.path.isfile(path := os.path.join(folder, under_prefix)):
            return path
    return _NAME


def _cuda_has_started() -> bool:
    not_initialized = 3
    driver = _already_loaded("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    count_devices = getattr(driver, "cuDeviceGetCount", None)
    return bool(count_devices and count_devices(ctypes.byref(ctypes.c_int())) != not_initialized)


def _open() -> ctypes.CDLL:
    present = _already_loaded(_NAME)
    if present and hasattr(present, "gpuscope_join_interpreter"):
        return present
    path = _own_library()
    # CUPTI is then loaded only as CUDA starts, by when a framework has brought its own release.
    awaits_cuda = not os.environ.get(_CUDA_VARIABLE) and not _cuda_has_started()
    if awaits_cuda:
        os.environ[_CUDA_VARIABLE] = path
    try:
        # Global, so that it stands in front of CUPTI and the OpenCL loader for later imports.
        return ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
    except OSError:
        if awaits_cuda:
            del os.environ[_CUDA_VARIABLE]
        raise


def _copy_variables() -> None:
    """os.environ misses what C code sets, and launchers make their children's variables from it."""
    get = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).getenv
    get.restype = ctypes.c_char_p
    for name in ("GPUSCOPE_RUN_ID", "NVTX_INJECTION64_PATH", "OPENCL_LAYERS"):
        if value := get(name.encode()):
            os.environ[name] = os.fsdecode(value)


def _load() -> ctypes.CDLL | None:
    try:
        opened = _open()
        opened.gpuscope_join_interpreter(ctypes.pythonapi.Py_IsInitialized)
    except (OSError, AttributeError) as error:
        tell(
            f"nothing is measured, because libgpuscope will not load ({error}); the program runs "
            "on. Install the package with pip on this machine, or use gpuscope run"
        )
        return None
    _copy_variables()
    return opened


library = _load()
