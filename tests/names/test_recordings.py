"""In the summaries of real PyTorch runs, every row can be told from the others and understood."""

from __future__ import annotations

import unittest

import harness
import staging
from recordings import RECORDINGS, replay
from summaries import rows_under

EXPECTED = {
    "alexnet-a100": [
        "..warmup|forward]",
        "..measure|forward]",
        "fprop_implicit_gemm",
        "CUDAFunctor_add<float>",
        "launch_clamp_scalar",
        "judged by name: convolution 39%, matrix product 31%",
    ],
    "graphs-a100": ["s1688gemm_256x64", "multi_tensor_apply_kernel<AdamFunctor>", "MulFunctor"],
    "resnet-v100": [
        "bn_bw_1C11_kernel_new [128]",
        "bn_bw_1C11_kernel_new [32]",
        "threshold_kernel_impl",
        "judged by name: convolution 39%, matrix product 25%, normalisation 18%, elementwise 16%",
    ],
}


class Recordings(unittest.TestCase):
    def test_rows_are_named_by_what_they_do(self) -> None:
        for name, expected in EXPECTED.items():
            with self.subTest(name):
                result = replay(RECORDINGS / f"{name}.tsv")
                for words in expected:
                    self.assertIn(words, result.text)
                kernels = [row[0] for row in rows_under("Kernel", result.stderr)]
                self.assertEqual(len(set(kernels)), 8)
                self.assertNotRegex(" ".join(kernels), r"#\d|lambda|Kernel<|elementwise_kernel<")


if __name__ == "__main__":
    if not any(RECORDINGS.glob("*.tsv")):
        harness.skip_all("needs a folder of recordings (GPUSCOPE_RECORDINGS_DIR)")
    staging.main()
