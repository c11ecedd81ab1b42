"""Each way in which Level Zero or its tracing fails to come up, and `doctor`'s view of it."""

from __future__ import annotations

import json
import shutil
import tempfile
from pathlib import Path

import harness
import intel
import staging
from harness import Env, Run
from intel import KERNELS, LOADERS, NO_NODE, US, render_node, run
from staging import Files

WORK = "init; kernel a 40; immediate now; event e; launch now a signal=e; EventHostSynchronize e"
NO_GPU = "fail=zeInit:0x78000001"
UNLINKED = harness.program("level_zero_program_unlinked")


def system_library(name: str) -> Path:
    printed = harness.run(["ldd", intel.PROGRAM], {"LD_LIBRARY_PATH": None}).stdout
    (loader,) = (line.split()[2] for line in printed.splitlines() if "libze_loader" in line)
    return Path(loader).parent / name


class NoGpu(intel.Case):
    def test_no_driver(self) -> None:
        for loader in LOADERS:
            with self.subTest(loader.release):
                result = run(
                    f"scope s {{ }} {WORK}",
                    env={"ZE_ENABLE_ALT_DRIVERS": "/none.so"},
                    loader=loader,
                )
                self.assert_reason(result, KERNELS, "level_zero.no_driver", "/none.so")
                self.assertEqual((result.code, result.scope("s")["calls"]), (3, 1))
                self.assertIsNone(result.scope("s").get("kernel_count"))

    def test_each_cause(self) -> None:
        denied: Files = {"/dev/dri/renderD128.denied": ""}
        cases: list[tuple[Files, Env, str, str]] = [
            (NO_NODE, {}, "no_device", "i915 or xe is loaded"),
            ({**NO_NODE, **staging.DOCKER}, {}, "no_device", "--device /dev/dri"),
            (NO_NODE, staging.KUBERNETES, "no_device", "gpu.intel.com"),
            (
                render_node("1002:744C", "amdgpu"),
                {},
                "no_device",
                "no render node in /dev/dri is Intel's",
            ),
            (denied, {}, "no_access", "render or video"),
            ({**denied, **staging.PODMAN}, {}, "no_access", "--group-add"),
            ({}, {"ZE_AFFINITY_MASK": "7"}, "devices_hidden", 'ZE_AFFINITY_MASK is "7"'),
            (render_node("8086:1616"), {}, "no_device", "too old for Level Zero"),
            (render_node("8086:3185"), {}, "no_device", "use OpenCL"),
            (render_node("8086:9840"), {}, "no_device", "too old"),
            (render_node("8086:5917"), {}, "no_device", "legacy1"),
            ({**NO_NODE, **staging.WSL2}, {}, "no_device", "graphics driver on Windows"),
            ({}, {}, "no_device", "8086:56a0"),
        ]
        for files, env, code, phrase in cases:
            with self.subTest(phrase):
                result = run(WORK, NO_GPU, env, files, compare=False)
                self.assert_reason(
                    result, KERNELS, f"level_zero.{code}", phrase, "zeInit returned 0x78000001"
                )

    def test_of_two_gpus_the_better_supported_one_is_described(self) -> None:
        for older in ("8086:0412", "8086:3E92"):
            with self.subTest(older):
                files = {**render_node(older), **render_node("8086:E20B", "xe", 129)}
                result = run(WORK, NO_GPU, files=files, compare=False)
                self.assert_reason(result, KERNELS, "level_zero.no_device", "8086:e20b", "update")
                result = run(WORK, env={"ZE_ENABLE_ALT_DRIVERS": "/none.so"}, files=files)
                self.assert_reason(result, KERNELS, "level_zero.no_driver")
                result = run("scope s { }", files=files)
                self.assertEqual(result.capability(KERNELS)["state"], "unused")
                files["/dev/dri/renderD129.denied"] = ""
                result = run(WORK, NO_GPU, files=files, compare=False)
                self.assert_reason(result, KERNELS, "level_zero.no_access", "renderD129")

    def test_an_empty_list_of_devices(self) -> None:
        result = run(WORK, "devices=0", {"ZE_AFFINITY_MASK": "3"})
        self.assert_reason(result, KERNELS, "level_zero.devices_hidden", "listed no GPU")

    def test_the_users_own_metrics_variable(self) -> None:
        result = run(WORK, env={"ZET_ENABLE_METRICS": 1}, libraries=())
        self.assert_reason(result, KERNELS, "level_zero.no_driver", "ZET_ENABLE_METRICS")

    def test_linked_but_never_started(self) -> None:
        result = run("scope s { }", "hang=zeInit")
        self.assertEqual(result.capability(KERNELS)["state"], "unused")


class Tracing(intel.Case):
    def test_started_before_gpuscope(self) -> None:
        late = WORK.replace("launch", f"load {harness.BUILD}/lib/libgpuscope.so; launch")
        for loader in {LOADERS[0], LOADERS[-1]}:
            for layer in (None, 1):
                with self.subTest(loader=loader.release, layer_on=layer):
                    result = run(
                        late,
                        env={"ZE_ENABLE_TRACING_LAYER": layer},
                        loader=loader,
                        program=harness.program("level_zero_program_bare"),
                    )
                    self.assert_reason(result, KERNELS, "level_zero.no_tracing", "before gpuscope")

    def test_preloaded(self) -> None:
        if harness.SANITIZED:
            self.skipTest("a sanitized library cannot be preloaded")
        result = run(
            f"scope s {{ {WORK} }}",
            env={"LD_PRELOAD": harness.BUILD / "lib/libgpuscope.so"},
            program=harness.program("level_zero_program_bare"),
        )
        self.assertEqual(result.scope("s")["kernel_ns"], 40 * US)

    def test_the_program_clears_the_variable(self) -> None:
        result = run(f"unset ZE_ENABLE_TRACING_LAYER; {WORK}")
        self.assert_reason(result, KERNELS, "level_zero.no_tracing", "no call reached gpuscope")

    def test_the_program_switches_the_layer_off(self) -> None:
        result = run(
            f"""unset ZE_ENABLE_TRACING_LAYER; init; lEnableTracingLayer _
            {WORK.replace("init;", "")}; lDisableTracingLayer _""",
            "leaks=1",
            loader=intel.loader_from(16),
        )
        self.assertEqual(result.kernel("a")["timed_count"], 1)
        self.assert_reason(result, KERNELS, "level_zero.no_tracing", "tracing stopped")

    def test_a_layer_that_will_not_load(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy(system_library("libze_loader.so.1"), folder)
            Path(folder, "libze_tracing_layer.so.1").write_text("not a library")
            result = run(WORK, libraries=(Path(folder),))
        self.assertEqual(result.stdout, "")
        self.assert_reason(result, KERNELS, "level_zero.no_tracing", "libze_tracing_layer.so.1")

    def test_no_loader(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "libze_loader.so.1").write_text("not a library")
            result = run(
                "", env={"GPUSCOPE": "level_zero"}, libraries=(Path(folder),), program=UNLINKED
            )
        self.assert_reason(result, KERNELS, "level_zero.no_loader", "libze1")


class Doctor(intel.Case):
    def examine(
        self, stand_in: str, files: Files | None = None
    ) -> tuple[dict[str, list[str]], Run]:
        if not harness.program("gpuscope").exists():
            self.skipTest("the command needs CLI11 and nlohmann-json")
        with staging.machine(
            {**render_node(), intel.I915_PARANOID: "1\n", **(files or {})}
        ) as staged:
            env = {**staged, **intel.variables(stand_in, LOADERS[0], intel.METRICS_LIBRARIES)}
            result = harness.run(
                [
                    harness.program("gpuscope"),
                    "doctor",
                    "--json",
                    "--require",
                    "level_zero.kernels",
                ],
                {**env, "OCL_ICD_VENDORS": "/nowhere", "OCL_ICD_FILENAMES": None},
            )
        found: dict[str, list[str]] = {}
        for row in json.loads(result.stdout)["capabilities"]:
            if row["backend"] == "level_zero":
                found.setdefault(row["name"], []).append(row.get("reason", {}).get("code", "ok"))
        return found, result

    def test_capabilities_are_proved_by_use(self) -> None:
        found, result = self.examine("devices=2")
        self.assertEqual(
            found,
            {
                "driver": ["ok"],
                "tracing": ["ok"],
                "kernels": ["ok"] * 2,
                "counters": ["ok"] * 2,
                "telemetry": ["telemetry.unsupported"] * 2,
            },
        )
        self.assertEqual(result.code, 0)
        self.assertIn("API 1.4", result.stdout)

    def test_each_part_fails_by_itself(self) -> None:
        for stand_in, kernels, counters in (
            ("fail=zetMetricStreamerOpen:0x7ffffffe", "ok", "counters.permission"),
            ("fail=zeEventQueryKernelTimestamp:0x7ffffffe", "records.lost", "ok"),
            ("fail=launch:0x70000003", "doctor.workload_failed", "doctor.workload_failed"),
        ):
            with self.subTest(stand_in):
                found, _ = self.examine(stand_in)
                self.assertEqual((found["kernels"], found["counters"]), ([kernels], [counters]))

    def test_no_access(self) -> None:
        found, result = self.examine(NO_GPU, {"/dev/dri/renderD128.denied": ""})
        self.assertEqual((result.code, *found.values()), (1, *[["level_zero.no_access"]] * 5))


if __name__ == "__main__":
    intel.main()
