"""The summary calls a kernel what its author does. samples.tsv has groups of names and symbols."""

from __future__ import annotations

import unittest
from collections.abc import Sequence
from pathlib import Path

import staging
from harness import Env, Run
from summaries import rows_under

MS = 1_000_000
GROUPS = [
    [line.split("\t") for line in group.splitlines()[1:]]
    for group in Path(__file__).with_name("samples.tsv").read_text().split("\n\n")
]


def launch(symbols: Sequence[str], env: Env | None = None) -> Run:
    """Each is a little shorter than the one before, so the table keeps their order."""
    script = "".join(
        f"launch\tname={symbol}\tclock=1\tstart={MS * (i + 1)}\tns={MS - i}\n"
        for i, symbol in enumerate(symbols)
    )
    return staging.run_cuda(script, env=env, compare=False)


def shown(symbols: Sequence[str]) -> list[str]:
    return [row[0] for row in rows_under("Kernel", launch(symbols).stderr)]


class Names(unittest.TestCase):
    maxDiff = None

    def test_the_authors_code_is_named_and_not_its_wrapper(self) -> None:
        for group in GROUPS:
            with self.subTest(group[0][0]):
                self.assertEqual(shown([row[1] for row in group]), [row[0] for row in group])

    def test_a_name_too_long_for_the_demangler(self) -> None:
        symbol = GROUPS[1][0][1].replace("13CollectiveMma", "200" + "M" * 200)
        result = launch([symbol])
        self.assertEqual(result.report["kernels"][0]["symbol"], symbol)
        self.assertEqual(rows_under("Kernel", result.stderr)[0][0], "GemmUniversal")

    def test_other_names_stay_as_they_are(self) -> None:
        names = ["fusion.12", "triton_poi_fused_add_0", "_Zebra", "a<b", "main$_omp_fn$0"]
        self.assertEqual(shown(names), names)

    def test_the_filter_takes_the_name_that_is_shown(self) -> None:
        symbols = [row[1] for row in GROUPS[2][3:5]]
        env = {"GPUSCOPE": "counters", "GPUSCOPE_FILTER": "mix_vertically"}
        filtered = {
            "mix_vertically" in kernel["name"]: "FILTER" in kernel.get("no_counters", "")
            for kernel in launch(symbols * 3, env).report["kernels"]
        }
        self.assertEqual(filtered, {True: False, False: True})


class Families(unittest.TestCase):
    KERNELS = [
        "volta_sgemm_64x64_nt",
        "nvjet_tst_128x8_64x12_4x1_v_bz_TNT",
        "ampere_sgemm_128x64_nn",
        "sm80_xmma_fprop_implicit_gemm_f16",
        "void cudnn::detail::dgrad_engine<float, 512>(int)",
        "void cudnn::bn_bw_1C11_kernel_new<float>(float)",
        "convert_normal_sample",
        "ncclDevKernel_AllGather_RING_LL",
    ]

    def test_they_are_summed_when_no_kernel_dominates(self) -> None:
        self.assertIn(
            "Families, judged by name: matrix product 38%, convolution 25%, normalisation 12%, "
            "communication 12%, other 12%",
            launch(self.KERNELS).text,
        )

    def test_not_beside_a_dominant_kernel_or_for_names_that_say_nothing(self) -> None:
        self.assertNotIn("Families", launch(self.KERNELS + self.KERNELS[:1] * 9).text)
        self.assertNotIn("Families", launch([f"step_{i}" for i in range(12)]).text)


if __name__ == "__main__":
    staging.main()
