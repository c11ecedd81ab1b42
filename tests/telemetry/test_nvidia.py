"""What NVML says reaches the report, for the right device and the measured time."""

from __future__ import annotations

import json
import sys
import tempfile
import unittest
from pathlib import Path

import harness
import nvidia
import staging
from harness import Json, Run
from nvidia import NVML, TELEMETRY, WORK, causes, read, start
from staging import CUPTI_13, DRIVER, STAND_INS

nvidia.need_stand_in()
COMMAND = harness.program("gpuscope")
needs_command = unittest.skipUnless(COMMAND.exists(), "needs the command")
REFUSED = "fail=cuptiProfilerInitialize:35"
GPM = ("sm_active_percent", "occupancy_percent", "tensor_active_percent", "memory_percent")
#: The system may have a CUPTI 13, which `driver=12000` rules out.
NO_CUPTI = {"GPUSCOPE_LIBRARY_PATH": NVML}
BUSY = "launch name=a ns=4300000000 real_ms=4300; sync"


def traced() -> list[Json]:
    with tempfile.TemporaryDirectory() as out:
        env = {"GPUSCOPE": "telemetry,trace", "GPUSCOPE_OUT": out}
        script = "launch name=a; sleep ms=4000"
        staging.run_cuda(
            script, "", {**env, "GPUSCOPE_LIBRARY_PATH": f"{CUPTI_13}:{NVML}"}, compare=False
        )
        (file,) = Path(out).glob("*.trace.json")
        events: list[Json] = json.loads(file.read_text())
    return events


def under_run() -> Run:
    script = "kernel(1); time.sleep(2.7)"
    with staging.machine() as staged:
        return harness.run(
            [
                COMMAND,
                "run",
                "--telemetry",
                "--",
                sys.executable,
                "-c",
                staging.CUDA_SCRIPT,
                script,
            ],
            {
                **staged,
                "LD_LIBRARY_PATH": DRIVER,
                "STAND_IN": "driver=12000",
                **NO_CUPTI,
            },
        )


ALONE = start(f"enter name=solve; {BUSY}; leave", seconds=4)
MIXED = start(
    f"enter name=solve; launch name=b stream=1 ns=4300000000 real_ms=4300; leave; {BUSY}", seconds=4
)
CROWDED = start(f"enter name=solve; {BUSY}; leave", "listed=2", seconds=4)
PARTS = [
    start(script, "xid=31", {"GPUSCOPE_WINDOW": window}, seconds=2.5)
    for script, window in (
        ("launch name=a; sleep ms=1400; pause; sleep ms=1200; resume; sleep ms=1400", None),
        ("launch name=a; sleep ms=500;" * 9, "after=1.3s,for=2.7s"),
        ("launch name=a; sleep ms=1300; reset; launch name=a; sleep ms=2700", None),
    )
]
REORDERED = start(
    f"set_device device=1; launch name=b device=1; set_device device=0; {WORK}",
    "devices=3",
    {"CUDA_VISIBLE_DEVICES": "2,0,3"},
)
CAPPED = start(stand_in=f"capped=60 listed=3 {REFUSED}", env={"GPUSCOPE": "counters"})
FLAGGED = {
    flags: start(stand_in=f"flags={flags} {more}")
    for flags, more in ((0x4, "no_capped_field"), (0x88, ""), (0x48, ""), (0x1, ""))
}
WITHOUT_CUPTI = start(WORK, "devices=2 driver=12000", {**NO_CUPTI, "CUDA_VISIBLE_DEVICES": "1,0"})
HELD = start(stand_in="fail=cuptiSubscribe_v2:39")
MIG = start(stand_in="mig listed=2 xid=43 xid_instance=6")
WSL2 = start(stand_in="no_gpm", files=staging.WSL2)
ODD = start(stand_in="bad_gpm energy_stuck listed=0")
ERRORS = start(stand_in="xid=79 xids=2 ecc=3")
MANY_ERRORS = start(stand_in="xid=200 xids=20 various_xids listed=600")
TRACED = nvidia.pool.submit(traced)
UNMODIFIED = nvidia.start_until_read(under_run, nvidia.WORK_SECONDS)


class Figures(nvidia.Case):
    def test_devices_are_matched_by_uuid(self) -> None:
        result = self.unharmed(REORDERED)
        self.assert_kernels_intact(result)
        self.assertEqual(len(result.report["devices"]), 2)
        for device, gpu in enumerate((2, 0)):
            telemetry = read(result, device)
            self.assert_watts(telemetry, 200 * (gpu + 1))
            expected = {
                "mean_clock_mhz": 1000 + 100 * gpu,
                "max_clock_mhz": 1000 + 100 * gpu,
                "rated_clock_mhz": 1980,
                "power_limit_watts": 900,
                "max_temperature_c": 50 + gpu,
                "utilization_percent": 90 + gpu,
                "other_processes": 0,
                **{key: base - gpu for key, base in zip(GPM, (15, 25, 45, 95))},
            }
            for key, value in expected.items():
                self.assertAlmostEqual(telemetry[key], value, 3, key)
            self.assertEqual(telemetry["throttled_ns"], {"power": 0, "thermal": 0})
            self.assertEqual((telemetry["source"], causes(telemetry)), ("NVML", {}))
            samples = telemetry["samples"]
            self.assertEqual(sum(each["covered_ns"] for each in samples), telemetry["covered_ns"])
            self.assertLessEqual(len(samples), result.seconds + 2)
            self.assertAlmostEqual(samples[0]["power_watts"], 200 * (gpu + 1), delta=100)
        self.assertEqual(result.capability(TELEMETRY)["state"], "ok")
        self.assertEqual(result.report["errors"], [])

    def test_refused_counters_give_telemetry_and_their_reason(self) -> None:
        result = self.unharmed(CAPPED)
        self.assertEqual(result.reason("cuda.counters")["code"], "counters.permission")
        telemetry = read(result)
        share = telemetry["throttled_ns"]["power"] / telemetry["covered_ns"]
        self.assertAlmostEqual(share, 0.6, delta=0.1)
        self.assertEqual(telemetry["other_processes"], 2)
        kinds = {finding["kind"] for finding in result.report["findings"]}
        self.assertLessEqual({"throttled", "shared_device"}, kinds)

    def test_flags_name_the_cause(self) -> None:
        for flags, expected in ((0x4, [1, 0]), (0x88, [1, 0]), (0x48, [0, 1]), (0x1, [0, 0])):
            telemetry = read(self.unharmed(FLAGGED[flags]))
            times = telemetry["throttled_ns"]
            shares = [round(times[cause] / telemetry["covered_ns"], 3) for cause in times]
            self.assertEqual(shares, expected, flags)

    def test_nvml_is_loaded_only_on_request(self) -> None:
        for mode in ("1", "counters"):
            script = "launch name=a times=3; sync; sleep ms=200"
            result = self.unharmed(start(script, "forbid_nvml", {"GPUSCOPE": mode}))
            self.assertEqual(result.capability(TELEMETRY)["state"], "off")
            self.assertNotIn("telemetry", result.report["devices"][0])

    def test_a_program_that_leaves_cuda_alone_has_none(self) -> None:
        result = self.unharmed(start("sleep ms=200", "forbid_nvml driver=12000", NO_CUPTI))
        self.assertEqual(result.report["devices"], [])
        self.assertEqual(result.capability(TELEMETRY)["state"], "unused")

    def test_a_short_run_has_only_what_a_moment_gives(self) -> None:
        for folder in ("nvml", "nvml_old", "nvml_new"):
            path = {"GPUSCOPE_LIBRARY_PATH": f"{CUPTI_13}:{STAND_INS / folder}"}
            telemetry = read(self.unharmed(start("launch name=a", env=path)))
            self.assertEqual(telemetry["max_temperature_c"], 50)
            self.assertNotIn("energy_joules", telemetry)
            self.assertNotIn("mean_power_watts", telemetry)
            self.assertIn("energy_joules", causes(telemetry))
            for cause in causes(telemetry).values():
                self.assertIn("too little measured time", cause)

    def test_it_needs_no_cupti(self) -> None:
        for started, code, gpu in (
            (WITHOUT_CUPTI, "cupti.(not_found|too_new)", 1),
            (HELD, "cupti.in_use", 0),
        ):
            result = self.unharmed(started)
            self.assertRegex(result.reason()["code"], code)
            self.assertEqual(result.capability()["state"], "unavailable")
            (device,) = result.report["devices"]
            self.assertEqual((device["index"], device["busy_ns"]), (0, None))
            self.assert_watts(read(result), 200 * (gpu + 1))
            self.assertEqual(result.capability(TELEMETRY)["state"], "ok")

    @needs_command
    def test_an_unmodified_program_without_cupti(self) -> None:
        result = UNMODIFIED.result()
        self.assertRegex(result.reason()["code"], "cupti.(not_found|too_new)")
        self.assert_watts(read(result), 200)

    def test_mig(self) -> None:
        result = self.unharmed(MIG)
        telemetry = read(result)
        self.assertEqual(telemetry["part_of"], "b0b0b0b0-b0b0-b0b0-b0b0-b0b0b0b0b0b0")
        self.assert_watts(telemetry, 200)
        self.assertEqual((telemetry["other_processes"], round(telemetry[GPM[0]])), (1, 15))
        self.assertEqual(list(causes(telemetry)), ["utilization_percent"])
        self.assertIn("under MIG", causes(telemetry)["utilization_percent"])
        self.assertEqual(result.report["errors"], [], "the Xid is another instance's")

    def test_what_a_machine_does_not_give_is_absent(self) -> None:
        telemetry = read(self.unharmed(WSL2))
        self.assertEqual(set(causes(telemetry)), {*GPM, "other_processes"})
        self.assertFalse(set(causes(telemetry)) & set(telemetry))
        self.assertIn("WSL2", causes(telemetry)["other_processes"])
        self.assertIn("Hopper", causes(telemetry)["memory_percent"])
        shared = read(self.unharmed(start("launch name=a; sleep ms=200", "mps=1")))
        self.assertIn("MPS", causes(shared)["other_processes"])

    def test_false_values_are_absent(self) -> None:
        telemetry = read(self.unharmed(ODD))
        lacking = {"energy_joules", "other_processes", "occupancy_percent", "tensor_active_percent"}
        self.assertEqual(set(causes(telemetry)), lacking)
        self.assertFalse(lacking & set(telemetry))
        self.assertAlmostEqual(telemetry["mean_power_watts"], 200)

    def test_errors_join_the_error_report(self) -> None:
        errors = self.unharmed(ERRORS).report["errors"]
        self.assertEqual({(row["kind"], row["device"]) for row in errors}, {("device", 0)})
        self.assertEqual(
            {(row["call"], row["code"]): (row["count"], row["code_name"]) for row in errors},
            {
                ("Xid", 79): (2, "the GPU has fallen off the bus"),
                ("ECC", 0): (6, "a corrected memory error"),
                ("ECC", 1): (3, "an uncorrected memory error"),
            },
        )

    def test_past_the_limits(self) -> None:
        result = self.unharmed(MANY_ERRORS)
        self.assertEqual([row["count"] for row in result.report["errors"]], [1] * 16 + [4])
        self.assertTrue(result.report["errors"][-1]["other"])
        self.assertEqual(read(result)["other_processes"], 599)

    def test_only_measured_time_counts(self) -> None:
        for started in PARTS:
            result = self.unharmed(started)
            telemetry, measured = read(result), result.report["measured_ns"]
            self.assertLess(measured, result.report["processes"][0]["wall_ns"] - 1e9)
            self.assertLessEqual(telemetry["covered_ns"], measured + 1e6)
            # Without the readings at the edges, only whole seconds would count.
            self.assertGreater(telemetry["covered_ns"], 2.5e9)
            self.assert_watts(telemetry, 200)
            self.assertEqual(result.error("Xid")["code"], 31)

    def test_a_scope_has_figures_only_if_it_alone_filled_the_samples(self) -> None:
        counters = self.unharmed(ALONE).scope("solve")["counters"]
        self.assertEqual(
            {row["name"]: round(row["value"], 3) for row in counters},
            dict(zip(GPM, (15, 25, 45, 95))),
        )
        self.assertGreaterEqual(counters[0]["samples"], 3)
        for started in (MIXED, CROWDED, REORDERED):
            for scope in self.unharmed(started).report["scopes"]:
                self.assertFalse(scope.get("counters"), scope)

    def test_tracks_in_the_trace(self) -> None:
        events = TRACED.result()
        (kernel_pid,) = {each["pid"] for each in events if each.get("name") == "a"}
        levels = [each for each in events if each["ph"] == "C" and each["pid"] == kernel_pid]
        self.assertEqual(
            {(each["name"], round(*each["args"].values())) for each in levels},
            {
                ("Power (W)", 200),
                ("Clock (MHz)", 1000),
                ("Temperature (C)", 50),
                ("Throttled (%)", 0),
                ("Multiprocessors active (%)", 15),
                ("Memory bandwidth (%)", 95),
            },
        )

    @needs_command
    def test_doctor(self) -> None:
        def doctor(*libraries: Path) -> Run:
            with staging.machine() as staged:
                return harness.run(
                    [COMMAND, "doctor", "--require", "cuda.telemetry"],
                    {
                        **staged,
                        "OCL_ICD_VENDORS": "/nowhere",
                        "STAND_IN": REFUSED,
                        "GPUSCOPE_LIBRARY_PATH": ":".join(map(str, (DRIVER, *libraries))),
                    },
                )

        ready = doctor(CUPTI_13, NVML)
        self.assertRegex(ready.stdout, "^Ready: .* with telemetry but without counters.\n")
        self.assertEqual((ready.code, doctor(NVML).code), (0, 0))
        if not harness.gpu_count():
            self.assertIn("[telemetry.library_missing]", doctor(CUPTI_13).stderr)


if __name__ == "__main__":
    harness.main()
