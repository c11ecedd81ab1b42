"""Every call in NVIDIA's headers, of each release that is installed, is traced, named as unseen, or
listed in harmless_calls.txt."""

from __future__ import annotations

import os
import re
import subprocess
import unittest
from pathlib import Path
from typing import NamedTuple

import harness
import staging
from staging import run_cuda

OTHER_VERSIONS = Path(os.environ.get("GPUSCOPE_OTHER_VERSIONS_DIR", "/nowhere"))
RELEASES = [
    Path(os.environ.get("GPUSCOPE_CUPTI_INCLUDE_DIR", "/nowhere")),
    *sorted(OTHER_VERSIONS.glob("cupti-*/targets/*/include")),
]
HARMLESS = set(
    re.sub("#.*", "", Path(__file__).with_name("harmless_calls.txt").read_text()).split()
)
NONE = 255
# The size and alignment of what is not a word.
LAYOUTS = [
    (r"(const )?(struct )?cudaPitchedPtr", 32, 8),
    (r"(const )?(struct )?cudaExtent", 24, 8),
    (r"dim3", 12, 4),
    (r"unsigned char", 1, 1),
    (r"unsigned short", 2, 2),
    (r"(unsigned )?int|cuuint32_t|CUdeviceptr_v1|(enum )?cudaMemcpyKind", 4, 4),
]


class Kind(NamedTuple):
    treatment: str
    is_newer: int
    stream_offset: int
    size_offset: int
    dimensions: int


def base_name(name: str) -> str:
    return re.sub(r"(?<=[^_])_.*", "", name)


def classify(release: Path) -> dict[str, Kind]:
    calls = [
        (domain, number, name)
        for domain, header in ((1, "cupti_driver_cbid.h"), (2, "cupti_runtime_cbid.h"))
        for name, number in re.findall(r"_CBID_(_*cu\w+) *= *(\d+)", (release / header).read_text())
    ]
    printed = subprocess.check_output(
        [harness.program("classify_calls")],
        input="".join(f"{domain} {number} {name}\n" for domain, number, name in calls),
        text=True,
    )
    rows = (line.split() for line in printed.splitlines())
    return {call[2]: Kind(row[0], *map(int, row[1:])) for call, row in zip(calls, rows)}


def parameters(release: Path) -> dict[str, list[tuple[int, str, str]]]:
    """Each call's, as offset, type and name. Older headers do not compile with a newer toolkit."""
    headers = ("generated_cuda_meta.h", "generated_cuda_runtime_api_meta.h")
    source = "".join((release / header).read_text() for header in headers)
    found: dict[str, list[tuple[int, str, str]]] = {}
    for call, body in re.findall(r"struct (\w+)_params_st \{(.*?)\}", source, re.S):
        offset, found[call] = 0, []
        for type_name, name in re.findall(r"\s*([^;]*?)\s*\b(\w+);", body):
            size, alignment = next(
                (row[1:] for row in LAYOUTS if re.fullmatch(row[0], type_name)), (8, 8)
            )
            offset += -offset % alignment
            found[call].append((offset, type_name, name))
            offset += size
    return found


class Headers(unittest.TestCase):
    def test_every_call_is_classified(self) -> None:
        for release in RELEASES:
            with self.subTest(str(release)):
                kinds = classify(release)
                self.assertGreater(len(kinds), 1000)
                left = {base_name(n) for n, kind in kinds.items() if kind.treatment == "nothing"}
                self.assertEqual(sorted(left - HARMLESS), [])
                self.assertEqual([name for name, kind in kinds.items() if kind.is_newer], [])

    def test_the_newest_release_is_among_them(self) -> None:
        if not any("cupti-13.2" in str(release) for release in RELEASES):
            self.skipTest("needs CUPTI 13.2 from conda-forge")
        kinds = {name: kind for release in RELEASES for name, kind in classify(release).items()}
        left = {base_name(name) for name, kind in kinds.items() if kind.treatment == "nothing"}
        self.assertEqual(sorted(HARMLESS & set(map(base_name, kinds)) - left), [])

    def test_every_public_function_has_a_callback(self) -> None:
        toolkit = Path(os.environ["GPUSCOPE_TOOLKIT_INCLUDE_DIR"])
        source = (toolkit / "cuda.h").read_text() + (toolkit / "cuda_runtime_api.h").read_text()
        declared = set(map(base_name, re.findall(r"\bCUDA(?:RT)?API +(cu\w+) *\(", source)))
        self.assertGreater(len(declared), 700)
        self.assertEqual(declared - set(map(base_name, classify(RELEASES[0]))), set())

    def test_where_streams_and_sizes_are_read(self) -> None:
        for release in RELEASES:
            kinds, wrong = classify(release), []
            for call, members in parameters(release).items():
                if call not in kinds:
                    continue
                kind = kinds[call]
                is_32_bit = any("_v1" in type_name for _, type_name, _ in members)
                is_32_bit |= ("unsigned int", "ByteCount") in [m[1:] for m in members]
                streams = [m[0] for m in members if m[1] in ("CUstream", "cudaStream_t")]
                needs_stream = kind.treatment == "launch" and not is_32_bit
                if kind.stream_offset != NONE or needs_stream:
                    wrong += [call] * (kind.stream_offset not in (streams or [NONE]))
                names = ("ByteCount", "N", "Width", "Height", "size", "count", "numOps")
                sizes = [
                    m[0] for m in members if (m[1] == "size_t" and m[2] in names) or m[2] == "op"
                ]
                if kind.treatment == "launch" and not call.startswith("cuda") and not is_32_bit:
                    read = [kind.size_offset + 8 * i for i in range(kind.dimensions)]
                    is_described = members[0][2] == "pCopy"
                    wrong += [call] * (not read if is_described else read != sizes)
                wrong += [call] * (is_32_bit and kind.dimensions != 0)
            self.assertEqual(wrong, [], release)


class Unseen(unittest.TestCase):
    def assert_named(self, script: str, words: str, stand_in: str = "") -> None:
        result = run_cuda(f"launch name=k; {script}; launch name=k; sync", stand_in)
        self.assertEqual(
            (result.capability()["state"], result.reason()["code"]), ("partial", "work.unseen")
        )
        self.assertIn(words, result.text)
        self.assertTrue(result.report["devices"][0]["has_unseen_work"])

    def test_calls_that_leave_no_record(self) -> None:
        for call in ("cuMemPrefetchAsync_v2", "cuMemBatchDecompressAsync", "cuFutureSubmit"):
            self.assert_named(f"call name={call} times=2", f"{base_name(call)} was called 2 times")

    def test_a_runtime_call_is_named_and_not_the_drivers_inside_it(self) -> None:
        script = "call name=cudaMemPrefetchAsync_v12020 takes=1 inside=cuMemPrefetchAsync_v2"
        self.assert_named(script, "cudaMemPrefetchAsync was called 1 time")
        self.assertNotIn("cuMemPrefetchAsync", run_cuda(f"sync; {script}").text)

    def test_managed_memory_even_from_before_a_reset(self) -> None:
        for script in (
            "pause; managed_malloc; resume; reset",
            "pool_malloc bytes=8 managed=1",
            "call name=cuLibraryGetManaged",
        ):
            self.assert_named(script, "migrations are not timed")

    def test_graphs_whose_work_cupti_does_not_trace(self) -> None:
        self.assert_named("instantiate for_device=1", "a graph that kernels may launch")
        self.assert_named("call name=cuGraphConditionalHandleCreate", "conditional", "api=24")

    def test_what_is_not_unseen(self) -> None:
        result = run_cuda(
            """launch; call name=cuFutureCreate; instantiate; pool_malloc bytes=8
            call name=cuGraphConditionalHandleCreate; refuse; call name=cuMemPrefetchAsync_v2"""
        )
        self.assertEqual(result.capability()["state"], "ok")

    def test_a_launch_with_no_public_prototype_keeps_its_scope(self) -> None:
        result = run_cuda("sync; enter name=s; plan name=k; call name=cuGraphLaunchWithArguments")
        self.assertEqual(result.scope("s")["kernel_count"], 1)


if __name__ == "__main__":
    staging.main()
