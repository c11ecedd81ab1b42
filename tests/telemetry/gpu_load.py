"""Keeps an NVIDIA GPU busy in a known way, through the driver alone.

    gpu_load.py KIND SECONDS

`arithmetic` fills every multiprocessor and leaves memory alone; `memory` copies at full speed.
"""

from __future__ import annotations

import ctypes as c
import sys
import time
import uuid

PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry nothing() { ret; }
.visible .entry arithmetic(.param .u64 out) {
  .reg .pred %p; .reg .u32 %i; .reg .f32 %a, %b; .reg .u64 %to;
  mov.u32 %i, %tid.x; cvt.rn.f32.u32 %a, %i; mov.f32 %b, 0f3F000000; mov.u32 %i, 0;
again:
  fma.rn.f32 %a, %a, 0f3F7FFF00, %b; fma.rn.f32 %b, %b, 0f3F000000, %a;
  add.u32 %i, %i, 1; setp.lt.u32 %p, %i, 100000; @%p bra again;
  ld.param.u64 %to, [out]; st.global.f32 [%to], %b; ret;
}
"""
GIGABYTE = 1 << 30


class Gpu:
    def __init__(self) -> None:
        self.driver = c.CDLL("libcuda.so.1")
        context, module, raw = c.c_void_p(), c.c_void_p(), c.create_string_buffer(16)
        self.kernel, self.memory = c.c_void_p(), c.c_uint64()
        self.call("cuInit", 0)
        self.call("cuDeviceGetUuid_v2", raw, 0)
        self.uuid = f"GPU-{uuid.UUID(bytes=raw.raw)}"
        self.call("cuDevicePrimaryCtxRetain", c.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuModuleLoadData", c.byref(module), PTX)
        self.call("cuModuleGetFunction", c.byref(self.kernel), module, b"arithmetic")
        self.empty_kernel = c.c_void_p()
        self.call("cuModuleGetFunction", c.byref(self.empty_kernel), module, b"nothing")
        self.call("cuMemAlloc_v2", c.byref(self.memory), c.c_size_t(2 * GIGABYTE))

    def call(self, name: str, *arguments: object) -> None:
        code = getattr(self.driver, name)(*arguments)
        assert code == 0, (name, code)

    def arithmetic(self) -> None:
        parameters = (c.c_void_p * 1)(c.addressof(self.memory))
        self.call("cuLaunchKernel", self.kernel, 8192, 1, 1, 256, 1, 1, 0, None, parameters, None)

    def nothing(self) -> None:
        self.call("cuLaunchKernel", self.empty_kernel, 1, 1, 1, 32, 1, 1, 0, None, None, None)

    def copy(self) -> None:
        half = c.c_uint64(self.memory.value + GIGABYTE)
        self.call("cuMemcpyDtoDAsync_v2", half, self.memory, c.c_size_t(GIGABYTE), None)

    def load(self, kind: str, seconds: float) -> None:
        step = {"arithmetic": self.arithmetic, "memory": self.copy}[kind]
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            for _ in range(8):
                step()
            self.call("cuCtxSynchronize")


if __name__ == "__main__":
    Gpu().load(sys.argv[1], float(sys.argv[2]))
