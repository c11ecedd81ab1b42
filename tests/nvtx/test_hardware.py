"""PyTorch's and NCCL's ranges on a real NVIDIA GPU."""

import shutil
import subprocess
import sys
import unittest

import harness
from annotated import by_path
from harness import NOTHING_LOST, Json

PYTHON = shutil.which("python3") or sys.executable
STEPS = 200

# With one rank, NCCL launches a kernel to average, and another for a send to itself.
TRAINING = """
import os, sys, torch, torch.distributed as dist
from torch.profiler import record_function
os.environ["NCCL_SOCKET_IFNAME"] = "lo"
device = torch.device("cuda", 0)
dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1, device_id=device)
layer, data = torch.nn.Linear(256, 512).cuda(), torch.ones(64, 256, device=device)
received = torch.empty_like(data)
with torch.autograd.profiler.emit_nvtx():
    for _ in range(int(sys.argv[1])):
        with record_function("step"):
            with record_function("forward"):
                loss = layer(data).tanh().sum()
            with record_function("backward"):
                loss.backward()
            with record_function("reduce"):
                dist.all_reduce(layer.weight.grad, dist.ReduceOp.AVG)
            with record_function("exchange"):
                dist.all_to_all_single(received, data, [64], [64])
            layer.zero_grad()
torch.cuda.synchronize()
dist.destroy_process_group()
"""


def total(figures: Json, prefix: str, containing: str = "") -> float:
    return float(sum(n for p, n in figures.items() if p.startswith(prefix) and containing in p))


class Training(unittest.TestCase):
    report: Json

    @classmethod
    def setUpClass(cls) -> None:
        command = [harness.program("gpuscope"), "run", "--", PYTHON, "-W", "ignore", "-c"]
        result = harness.run([*command, TRAINING, STEPS])
        print(result.stderr, file=sys.stderr)
        assert result.code == 0, result
        cls.report = result.report
        for row in cls.report["scopes"]:
            if "NCCL:" in "".join(row["path"]):
                figures = [row.get(key) for key in ("calls", "kernel_count", "declared_bytes")]
                print(*figures, "/".join(row["path"]), file=sys.stderr)

    def test_nothing_nests_under_nccls_initialisation(self) -> None:
        calls = by_path(self.report, "calls")
        self.assertGreaterEqual(total(calls, "", "NCCL:ncclCommInitRank"), 1)
        self.assertEqual(calls["step"], STEPS)
        self.assertEqual((self.report["lost"], self.report["errors"]), (NOTHING_LOST, []))

    def test_each_operator_has_one_row_with_its_kernels(self) -> None:
        kernels = by_path(self.report, "kernel_count")
        self.assertLess(len(self.report["scopes"]), STEPS)
        self.assertEqual(kernels["step/forward/aten::tanh"], STEPS)
        self.assertGreaterEqual(total(kernels, "step/backward", "AddmmBackward0"), STEPS)

    def test_a_collectives_bytes_lie_with_its_kernels(self) -> None:
        declared = by_path(self.report, "declared_bytes")
        self.assertEqual(total(declared, "step/reduce", "ncclAllReduce"), STEPS * 256 * 512 * 4)
        self.assertEqual(total(declared, "step/exchange", "ncclSend"), STEPS * 2 * 64 * 256 * 4)
        kernels = by_path(self.report, "kernel_count")
        self.assertEqual(
            {path: kernels.get(path) for path in declared}, dict.fromkeys(declared, STEPS)
        )


if __name__ == "__main__":
    if not harness.gpu_count():
        harness.skip_all("needs an NVIDIA GPU")
    PROBE = "import torch.distributed as d; assert d.is_nccl_available()"
    if subprocess.run([PYTHON, "-c", PROBE], capture_output=True, check=False).returncode:
        harness.skip_all("needs PyTorch with NCCL")
    harness.main()
