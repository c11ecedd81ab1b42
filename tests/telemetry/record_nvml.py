"""Writes down what a real NVML answers, and what each call costs. It only reads.

    record_nvml.py FILE [unprivileged]

Each line of FILE is a call: its phase, time, name, status, values, and its wall and CPU time.
"""

from __future__ import annotations

import ctypes as c
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

import harness
from gpu_load import Gpu

# ECC totals, the time under each policy, energy, power, and both numberings of the slowdowns.
FIELDS = [3, 4, 74, 75, 77, 82, 83, 185, 186, 190, 251, 252, 253, 269, 270, 271]
GPM_METRICS = [1, 2, 3, 5, 10, 12]
NOBODY = 65534
MATRIX_PRODUCTS = """
import time, torch
a = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
(a @ a).sum().item()
print(flush=True)
end = time.monotonic() + 4
while time.monotonic() < end:
    for _ in range(20): a @ a
    torch.cuda.synchronize()
"""


class Field(c.Structure):
    _fields_ = (
        ("id", c.c_uint),
        ("scope", c.c_uint),
        ("timestamp", c.c_longlong),
        ("latency", c.c_longlong),
        ("type", c.c_int),
        ("status", c.c_int),
        ("value", c.c_ulonglong),
    )


class Metric(c.Structure):
    _fields_ = (("id", c.c_uint), ("status", c.c_int), ("value", c.c_double), ("_", c.c_void_p * 3))


class Metrics(c.Structure):
    _fields_ = (
        ("version", c.c_uint),
        ("count", c.c_uint),
        ("first", c.c_void_p),
        ("second", c.c_void_p),
        ("metrics", Metric * 1024),
    )


class Recorder:
    def __init__(self, out: TextIO, uuid: str) -> None:
        self.out, self.phase, self.start = out, "start", time.monotonic_ns()
        self.device, self.events = c.c_void_p(), c.c_void_p()
        self.samples = [c.c_void_p(), c.c_void_p()]
        self.describe_process()
        self.nvml = c.CDLL("libnvidia-ml.so.1")
        self.call("Init_v2")
        self.describe_process()
        self.call("DeviceGetHandleByUUID", uuid.encode(), c.byref(self.device))
        name = c.create_string_buffer(96)
        self.call("DeviceGetName", self.device, name, 96, values=lambda: name.value.decode())
        self.call("SystemGetDriverVersion", name, 96, values=lambda: name.value.decode())
        self.number("DeviceIsMigDeviceHandle")
        self.number("DeviceGetMaxClockInfo", 1)
        support = (c.c_uint * 2)(1, 0)
        self.call("GpmQueryDeviceSupport", self.device, support, values=lambda: support[1])
        for sample in self.samples:
            self.call("GpmSampleAlloc", c.byref(sample))
        self.call("GpmSampleGet", self.device, self.samples[1])
        self.number("DeviceGetSupportedEventTypes")
        self.call("EventSetCreate", c.byref(self.events))
        self.call("DeviceRegisterEvents", self.device, c.c_ulonglong(8), self.events)
        self.describe_process()

    def write(self, **line: object) -> None:
        at = time.monotonic_ns() - self.start
        print(json.dumps({"phase": self.phase, "at_ns": at, **line}), file=self.out, flush=True)

    def describe_process(self) -> None:
        """NVML may add threads, files and signal handlers."""
        status = Path("/proc/self/status").read_text().splitlines()
        wanted = ("Uid", "Threads", "SigCgt", "CapEff", "VmRSS")
        self.write(process=[line for line in status if line.startswith(wanted)])

    def call(self, name: str, *arguments: object, values: Callable[[], object] = list) -> None:
        function = getattr(self.nvml, "nvml" + name, None)
        wall, cpu = time.monotonic_ns(), time.thread_time_ns()
        status = function(*arguments) if function else None
        cpu, wall = time.thread_time_ns() - cpu, time.monotonic_ns() - wall
        self.write(call=name, status=status, values=values(), wall_ns=wall, cpu_ns=cpu)

    def number(self, name: str, *arguments: int) -> None:
        value = c.c_ulonglong()
        self.call(
            name, self.device, *arguments, c.byref(value), values=lambda: [*arguments, value.value]
        )

    def fields(self, ids: list[int]) -> None:
        asked = (Field * len(ids))(*(Field(id) for id in ids))

        def answers() -> object:
            return [[each.id, each.status, each.type, each.value] for each in asked]

        self.call("DeviceGetFieldValues", self.device, len(ids), asked, values=answers)

    def gpm(self) -> None:
        self.samples.reverse()
        self.call("GpmSampleGet", self.device, self.samples[1])
        asked = Metrics(1, len(GPM_METRICS), *self.samples)
        metrics = asked.metrics[: len(GPM_METRICS)]
        for metric, number in zip(metrics, GPM_METRICS):
            metric.id = number

        def answers() -> object:
            return [[each.id, each.status, each.value] for each in metrics]

        self.call("GpmMetricsGet", c.byref(asked), values=answers)

    def poll(self) -> None:
        self.number("DeviceGetTotalEnergyConsumption")
        self.number("DeviceGetPowerUsage")
        self.number("DeviceGetEnforcedPowerLimit")
        self.number("DeviceGetClockInfo", 1)
        self.number("DeviceGetTemperature", 0)
        reading = (c.c_int * 3)(12 | 1 << 24, 0, 0)
        self.call("DeviceGetTemperatureV", self.device, reading, values=lambda: reading[2])
        self.number("DeviceGetCurrentClocksEventReasons")
        self.number("DeviceGetCurrentClocksThrottleReasons")
        rates = (c.c_uint * 2)()
        self.call("DeviceGetUtilizationRates", self.device, rates, values=lambda: list(rates))
        for alone in (74, 75, 83, 3):
            self.fields([alone])
        self.fields(FIELDS)
        self.number("DeviceGetTotalEccErrors", 0, 0)
        self.number("DeviceGetTotalEccErrors", 1, 0)
        self.gpm()
        count, processes = c.c_uint(64), (c.c_uint * 6 * 64)()
        name = "DeviceGetComputeRunningProcesses_v3"

        def pids() -> object:
            return {"own": os.getpid(), "listed": [each[0] for each in processes[: count.value]]}

        self.call(name, self.device, c.byref(count), processes, values=pids)
        count.value = 0
        self.call(name, self.device, c.byref(count), None, values=lambda: count.value)
        event = (c.c_ulonglong * 4)()
        self.call("EventSetWait_v2", self.events, event, 0, values=lambda: event[1:3])

    def poll_while(self, phase: str, goes_on: Callable[[], bool], interval: float = 0.5) -> None:
        self.phase = phase
        while goes_on():
            time.sleep(interval)
            self.poll()

    def poll_for(self, phase: str, seconds: float, interval: float = 0.5) -> None:
        end = time.monotonic() + seconds
        self.poll_while(phase, lambda: time.monotonic() < end, interval)

    def under_load(self, gpu: Gpu, kind: str, seconds: float) -> None:
        polling = threading.Thread(target=self.poll_for, args=(kind, seconds - 0.5))
        polling.start()
        gpu.load(kind, seconds)
        polling.join()

    def beside_counters(self) -> None:
        results: list[harness.Run] = []
        argv = [harness.program("gpu_program"), "limits"]
        running = threading.Thread(
            target=lambda: results.append(harness.run(argv, {"GPUSCOPE": "counters"}))
        )
        running.start()
        self.poll_while("beside the range profiler", running.is_alive, 0.2)
        self.write(counters=[each.capability("cuda.counters") for each in results])

    def beside_matrix_products(self) -> None:
        """These reach the power limit."""
        argv = [shutil.which("python3") or sys.executable, "-c", MATRIX_PRODUCTS]
        with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as torch:
            if torch.stdout and torch.stdout.readline():
                self.poll_for("matrix products", 3.5)


def record(out: TextIO, is_unprivileged: bool) -> None:
    if is_unprivileged:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    gpu = Gpu()
    recorder = Recorder(out, gpu.uuid)
    for file in Path("/proc/driver/nvidia").glob("params"):
        recorder.write(module=[line for line in file.read_text().splitlines() if "Prof" in line])
    if is_unprivileged:
        recorder.under_load(gpu, "arithmetic", 1.5)
        return
    recorder.poll_for("idle", 1)
    recorder.poll_for("in quick succession", 0.3, 0.01)
    recorder.under_load(gpu, "arithmetic", 2)
    recorder.under_load(gpu, "memory", 2)
    recorder.beside_matrix_products()
    if harness.program("gpu_program").exists():
        recorder.beside_counters()
    recorder.describe_process()


if __name__ == "__main__":
    with open(sys.argv[1], "w") as recording:
        record(recording, sys.argv[2:] == ["unprivileged"])
