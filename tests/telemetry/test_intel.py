"""Intel GPUs, from staged files of the i915 and xe drivers, under the real Level Zero loader."""

from __future__ import annotations

import os
import time
import unittest
from pathlib import Path

import harness
import staging
from harness import Run
from nvidia import causes, pool, read
from staging import Files

PROGRAM = harness.program("level_zero_program")
TELEMETRY = "level_zero.telemetry"
LAUNCH = "kernel a 40 ; immediate now ; event done ; launch now a signal=done ; EventHostSynchronize done"
ENERGY = "device/hwmon/hwmon3/energy1_input"
I915 = {
    "device/hwmon/hwmon2/name": "i915_gt0",
    "device/hwmon/hwmon2/energy1_input": "1",
    "device/hwmon/hwmon3/name": "i915",
    ENERGY: "1000000",
    "device/hwmon/hwmon3/power1_max": "190000000",
    "device/hwmon/hwmon3/temp1_input": "61000",
    "gt/gt0/rps_act_freq_mhz": "2100",
    "gt/gt0/rps_RP0_freq_mhz": "2400",
    "gt/gt0/throttle_reason_pl1": "1",
    "gt/gt0/throttle_reason_pl2": "0",
    "gt/gt0/throttle_reason_thermal": "0",
    "gt/gt1/rps_act_freq_mhz": "900",
}
XE = {
    "device/hwmon/hwmon0/name": "xe",
    "device/hwmon/hwmon0/temp2_input": "72000",
    "device/tile0/gt0/freq0/act_freq": "2850",
    "device/tile0/gt0/freq0/throttle/reason_pl1": "0",
    "device/tile0/gt0/freq0/throttle/reason_prochot": "1",
    "device/tile0/gt1/freq0/act_freq": "400",
}


def card(number: int, bus: int, files: dict[str, str], maker: str = "8086") -> Files:
    about = {"device/uevent": f"PCI_ID={maker}:56A0\nPCI_SLOT_NAME=0000:{bus:02x}:00.0"}
    return {f"/sys/class/drm/card{number}/{k}": v + "\n" for k, v in {**about, **files}.items()}


def run(files: Files, stand_in: str = "", script: str = f"init ; {LAUNCH}", watts: int = 0) -> Run:
    """With `watts`, card 1 counts energy at that rate."""
    with staging.machine(files) as staged:
        env = {
            **staged,
            "GPUSCOPE": "telemetry",
            "STAND_IN": stand_in,
            "ZE_ENABLE_ALT_DRIVERS": staging.STAND_INS / "level_zero/libze_stand_in.so",
        }
        running = pool.submit(harness.run, [PROGRAM], env, script)
        count = Path(f"{staged['STAND_IN_ROOT']}/sys/class/drm/card1/{ENERGY}")
        while watts and not running.done():
            count.with_name("next").write_text(f"{time.monotonic_ns() * watts // 1000}\n")
            os.replace(count.with_name("next"), count)
            time.sleep(0.02)
        result = running.result()
    assert (result.code, result.stdout) == (0, ""), result
    return result


class Intel(unittest.TestCase):
    def test_both_drivers_are_matched_by_pci_address(self) -> None:
        files = {**card(0, 4, XE), **card(1, 3, I915), **card(2, 9, I915, "10DE")}
        script = f"init ; {LAUNCH} ; device 1 ; {LAUNCH} ; sleep 3500"
        result = run(files, "devices=2", script, watts=150)
        first, second = read(result, 0), read(result, 1)
        self.assertAlmostEqual(first["mean_power_watts"], 150, delta=30)
        self.assertAlmostEqual(first["energy_joules"] * 1e9 / first["covered_ns"], 150, delta=30)
        keys = (
            "source",
            "power_limit_watts",
            "max_clock_mhz",
            "rated_clock_mhz",
            "max_temperature_c",
        )
        self.assertEqual([first[key] for key in keys], ["sysfs", 190, 2100, 2400, 61])
        self.assertEqual((second["max_clock_mhz"], second["max_temperature_c"]), (2850, 72))
        for telemetry, expected in ((first, [1, 0]), (second, [0, 1])):
            shares = [ns / telemetry["covered_ns"] for ns in telemetry["throttled_ns"].values()]
            self.assertEqual([round(each, 3) for each in shares], expected)
        self.assertIn("no such file", causes(second)["energy_joules"])
        self.assertEqual(result.capability(TELEMETRY)["state"], "ok")

    def test_without_an_address_from_the_driver(self) -> None:
        two = {**card(0, 4, XE), **card(1, 3, I915)}
        self.assertEqual(read(run(two, "no_pci_address=2"))["max_clock_mhz"], 2100)
        self.assertEqual(read(run(card(0, 4, XE), "no_pci_address=1"))["max_clock_mhz"], 2850)
        reason = run(two, "no_pci_address=1").reason(TELEMETRY)
        self.assertEqual(reason["code"], "telemetry.unsupported")
        self.assertIn("cannot be told", reason["cause"])

    def test_another_gpus_files_are_not_taken(self) -> None:
        for files in (card(0, 4, XE), card(0, 3, XE, "10DE")):
            result = run(files)
            self.assertEqual(result.reason(TELEMETRY)["code"], "telemetry.unsupported")
            self.assertNotIn("telemetry", result.report["devices"][0])

    def test_a_tile(self) -> None:
        telemetry = read(run(card(1, 3, I915), "no_pci_address=2 uuid_tile=2"))
        self.assertEqual(telemetry["max_clock_mhz"], 900)
        self.assertEqual(telemetry["part_of"], "8680a056-0800-0000-0300-000000000000")

    def test_no_false_value_reaches_the_report(self) -> None:
        false = {
            f"{ENERGY}.denied": "",
            "device/hwmon/hwmon3/temp1_input": "0",
            "device/hwmon/hwmon3/power1_max": "",
        }
        result = run(card(1, 3, {**I915, **false}))
        telemetry = read(result)
        for key, words in (
            ("energy_joules", "may not read"),
            ("max_temperature_c", "gave 0 or no number"),
            ("power_limit_watts", "gave 0 or no number"),
        ):
            self.assertNotIn(key, telemetry)
            self.assertIn(words, causes(telemetry)[key])
        self.assertEqual(result.reason(TELEMETRY)["code"], "telemetry.permission")
        self.assertEqual(result.capability(TELEMETRY)["state"], "partial")


if __name__ == "__main__":
    if not PROGRAM.exists():
        harness.skip_all("needs Level Zero's headers and loader")
    harness.main()
