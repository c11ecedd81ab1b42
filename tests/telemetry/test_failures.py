"""Whatever NVML does, the host is unharmed, kernel times are intact, and the report says why."""

from __future__ import annotations

import re
from concurrent.futures import Future

import harness
import nvidia
import staging
from harness import Run
from nvidia import TELEMETRY, causes, read, start
from staging import CUPTI_13, STAND_INS

nvidia.need_stand_in()
API = (harness.ROOT / "include/gpuscope/detail/telemetry/nvml_api.hpp").read_text()
ALL_CALLS = re.findall(r"X\((nvml\w+),", API)
CALLS = ALL_CALLS[:: 6 if harness.SANITIZED else 1]
WORK = "launch name=a ns=5000 times=3; sync; sleep ms=2000"
#: The figures stand without them.
DISPENSABLE = ("nvmlDeviceGetFieldValues", "nvmlDeviceIsMigDeviceHandle")


def start_reaching(call: str, stand_in: str) -> Future[Run]:
    needs_mig = re.search("FromMig|GpmMig|InstanceId|GetUUID", call)
    folder = {
        "nvmlDeviceGetTemperatureV": "nvml_new",
        "nvmlDeviceGetCurrentClocksThrottleReasons": "nvml_old",
    }.get(call, "nvml")
    path = f"{CUPTI_13}:{STAND_INS / folder}"
    return start(WORK, stand_in + " mig" * bool(needs_mig), {"GPUSCOPE_LIBRARY_PATH": path})


HANGING = {call: start_reaching(call, f"hang={call}") for call in CALLS}
FAILING = {call: start_reaching(call, f"fail={call}:999") for call in CALLS}
FAULT = start("launch name=a; sleep ms=1500; launch faults=1; sync; quit", "xid=31 xid_of_fault")
#: All that touches the readings, for the sanitizers.
EVENTFUL = start(
    "enter name=s; launch name=a real_ms=1100 ns=1100000000; snapshot; reset; sync; pause; "
    "sleep ms=200; resume; snapshot; launch name=a; sleep ms=300",
    "xid=31 ecc=1 capped=50",
    {"GPUSCOPE": "telemetry,trace"},
)
LOST = start(nvidia.WORK, "fail=nvmlDeviceGetTotalEnergyConsumption:15:3")


class Failures(nvidia.Case):
    def test_each_call_hanging(self) -> None:
        self.assertGreater(len(ALL_CALLS), 25)
        for call, started in HANGING.items():
            with self.subTest(call):
                result = self.unharmed(started)
                self.assert_kernels_intact(result)
                reason = result.reason(TELEMETRY)
                self.assertEqual(reason["code"], "telemetry.timeout")
                self.assertEqual(reason["evidence"], [f"{call} had not returned after 2 s"])

    def test_each_call_failing(self) -> None:
        for call, started in FAILING.items():
            with self.subTest(call):
                result = self.unharmed(started)
                self.assert_kernels_intact(result)
                if call in DISPENSABLE:
                    self.assertEqual(result.capability(TELEMETRY)["state"], "ok")
                    continue
                reason = result.reason(TELEMETRY)
                self.assertEqual(reason["code"], "unknown")
                self.assertIn(f"{call} returned 999 (Unknown Error)", reason["evidence"][0])
                telemetry = result.report["devices"][0].get("telemetry")
                state = "partial" if telemetry else "unavailable"
                self.assertEqual(result.capability(TELEMETRY)["state"], state)
                # Energy would give the power, were the run longer.
                if telemetry and call != "nvmlDeviceGetPowerUsage":
                    lacking = {key for key, cause in causes(telemetry).items() if call in cause}
                    self.assertTrue(lacking)
                    self.assertFalse(lacking & set(telemetry))

    def test_part_of_the_energy_does_not_pass_for_all(self) -> None:
        result = self.unharmed(LOST)
        self.assertNotIn("energy_joules", read(result))
        self.assertIn("returned 15", causes(read(result))["energy_joules"])
        self.assertIn("lost touch", result.reason(TELEMETRY)["cause"])

    def test_the_xid_of_a_fault_is_saved_with_it(self) -> None:
        self.assertEqual(FAULT.result().error("Xid")["code_name"], "a bad memory access")

    def test_reasons(self) -> None:
        cases = [
            ("fail=nvmlInit_v2:4", "telemetry.permission", "unavailable"),
            ("fail=nvmlInit_v2:17", "telemetry.permission", "unavailable"),
            ("fail=nvmlInit_v2:18", "telemetry.library_missing", "unavailable"),
            ("fail=nvmlDeviceGetHandleByUUID:6", "telemetry.unsupported", "unavailable"),
            ("fail=nvmlGpmSampleGet:4", "telemetry.permission", "partial"),
            ("fail=cuDeviceGetUuid_v2:999", "telemetry.unsupported", "unavailable"),
            ("no_sensors", "telemetry.unsupported", "unavailable"),
        ]
        runs = [start("launch name=a", stand_in) for stand_in, _, _ in cases]
        for (stand_in, code, state), started in zip(cases, runs):
            row = self.unharmed(started).capability(TELEMETRY)
            self.assertEqual((row["reason"]["code"], row["state"]), (code, state), stand_in)

    def test_the_remedy_for_a_missing_library_fits_the_machine(self) -> None:
        if harness.gpu_count():
            self.skipTest("needs a machine without NVML")
        for files, words in (
            (staging.status(), "nvidia-smi"),
            (staging.DOCKER, "utility"),
            (staging.WSL2, "wsl"),
        ):
            started = start("launch name=a", "", {"GPUSCOPE_LIBRARY_PATH": CUPTI_13}, files)
            reason = self.unharmed(started).reason(TELEMETRY)
            self.assertEqual(reason["code"], "telemetry.library_missing")
            self.assertIn(words, reason["remedy"])

    def test_snapshots_resets_and_pauses_meanwhile(self) -> None:
        result = EVENTFUL.result()
        self.assertEqual((result.code, read(result)["max_temperature_c"]), (7, 50))

    def test_finish_and_fork(self) -> None:
        result = self.unharmed(start("launch name=a; sleep ms=100; finish; launch; sleep ms=1100"))
        self.assertEqual(read(result)["max_temperature_c"], 50)
        forked = start("launch name=a; sleep ms=100; fork").result()
        self.assertEqual((forked.code, read(forked)["max_temperature_c"]), (7, 50))

    @harness.takes_signals
    def test_a_signal_gives_the_figures(self) -> None:
        result = start("launch name=a; sleep ms=1000; terminate").result()
        self.assertEqual((result.code, read(result)["max_temperature_c"]), (-15, 50))


if __name__ == "__main__":
    harness.main()
