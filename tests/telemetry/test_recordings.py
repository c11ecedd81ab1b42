"""Replays what record_nvml.py wrote on a real GPU. For each phase of a recording, the stand-in holds
the last answers, and counts at the recorded rates."""

from __future__ import annotations

import json
from pathlib import Path

import harness
import nvidia
from harness import Json
from nvidia import causes, read

RECORDINGS = sorted((harness.ROOT / "tests/fixtures").glob("nvml*.jsonl"))
ENERGY, FIELDS = "nvmlDeviceGetTotalEnergyConsumption", "nvmlDeviceGetFieldValues"
CAPPED_FIELD = 74
#: For each key of the report: the stand-in's setting, and how many of its units make one.
SOURCES = {
    "power_limit_watts": ("nvmlDeviceGetEnforcedPowerLimit", 1000),
    "max_clock_mhz": ("nvmlDeviceGetClockInfo", 1),
    "max_temperature_c": ("nvmlDeviceGetTemperature", 1),
    "sm_active_percent": ("gpm2", 1),
    "occupancy_percent": ("gpm3", 1),
    "tensor_active_percent": ("gpm5", 1),
    "memory_percent": ("gpm10", 1),
}


def settings_of(calls: list[Json]) -> dict[str, float]:
    settings: dict[str, float] = {}
    counts: dict[str, list[tuple[int, int]]] = {ENERGY: [], FIELDS: []}
    for each in calls:
        name, status, values = "nvml" + each["call"], each["status"], each["values"]
        if name == FIELDS and [row[0] for row in values] != [CAPPED_FIELD]:
            continue
        if name == "nvmlDeviceGetComputeRunningProcesses_v3" and not isinstance(values, dict):
            continue
        if name == FIELDS:  # each field has a status of its own
            status = values[0][1] or status
        settings[name + ".status"] = status
        if status:
            continue
        if name in counts:
            counts[name].append((each["at_ns"], values[-1] if name == ENERGY else values[0][3]))
        elif name == "nvmlGpmMetricsGet":
            for number, own_status, value in values:
                settings.update({f"gpm{number}.status": own_status, f"gpm{number}": value})
        elif name == "nvmlDeviceGetCurrentClocksEventReasons":
            settings["flags"] = values[-1]
        elif isinstance(values, dict):
            settings["listed"] = len(values["listed"])
        elif isinstance(values, list) and values:
            settings[name] = values[-1]
    for name, series in counts.items():
        if len(series) > 1:
            settings[name] = 1e9 * (series[-1][1] - series[0][1]) / (series[-1][0] - series[0][0])
    return settings


def phases_of(recording: Path) -> dict[str, dict[str, float]]:
    calls = [json.loads(line) for line in recording.read_text().splitlines()]
    calls = [each for each in calls if each.get("status") is not None]
    support = [each for each in calls if each["call"] == "GpmQueryDeviceSupport"]
    older_gpu = {} if support and support[0]["values"] else {"no_gpm": 1.0}
    return {
        phase: {**older_gpu, **settings_of([c for c in calls if c["phase"] in ("start", phase)])}
        for phase in {each["phase"] for each in calls} - {"start", "in quick succession"}
    }


class Recordings(nvidia.Case):
    def test_each_figure_is_as_recorded_or_has_a_cause(self) -> None:
        runs = [
            (
                file.name,
                phase,
                known,
                nvidia.start(stand_in=" ".join(f"{k}={v}" for k, v in known.items())),
            )
            for file in RECORDINGS
            for phase, known in phases_of(file).items()
        ]
        self.assertTrue(runs)
        for name, phase, known, started in runs:
            with self.subTest(f"{name}: {phase}"):
                self.check(phase, known, read(self.unharmed(started)))

    def check(self, phase: str, known: dict[str, float], telemetry: Json) -> None:
        for key, (setting, per_unit) in SOURCES.items():
            is_given = setting in known and not known[setting + ".status"]
            if setting.startswith("gpm"):
                is_given &= not (known.get("nvmlGpmSampleGet.status") or "no_gpm" in known)
            if is_given:
                self.assertAlmostEqual(telemetry[key], known[setting] / per_unit, 1, key)
            else:
                self.assertIn(key, causes(telemetry))
        if known.get(ENERGY):
            self.assert_watts(telemetry, known[ENERGY] / 1000)
            # Were its unit another, it would not be near the GPU's own readings of power.
            watts = known["nvmlDeviceGetPowerUsage"] / 1000
            self.assertAlmostEqual(telemetry["mean_power_watts"], watts, delta=0.6 * watts)
        self.assertLess(known.get(FIELDS, 0), 1.3e9, "the time under the cap is in nanoseconds")
        if phase == "idle":
            for ns in telemetry.get("throttled_ns", {}).values():
                self.assertLess(ns, telemetry["covered_ns"] / 50, "an idle GPU is not slowed")


if __name__ == "__main__":
    nvidia.need_stand_in()
    if not RECORDINGS:
        harness.skip_all("needs tests/fixtures/nvml*.jsonl, which tools/test --gpu records")
    harness.main()
