"""The ranges of the real PyTorch and the real NCCL, which both make them without a GPU."""

import os
import sys
import unittest
from pathlib import Path

import building
import harness
from annotated import by_path, profile

PYTORCH = building.OTHER_VERSIONS / "pytorch"
NCCLS = sorted(building.OTHER_VERSIONS.glob("nccl-*/lib/libnccl.so.2"))
NVTX_HEADERS = os.environ.get("GPUSCOPE_TOOLKIT_INCLUDE_DIR")

TRAINING = """
import ctypes, sys, torch
from torch.profiler import record_function
ctypes.CDLL(sys.argv[1]).give_pytorch_nvtx()
torch.cuda.synchronize = lambda *arguments: None
torch.manual_seed(0)
torch.set_num_threads(1)
layer, data = torch.nn.Linear(4, 4), torch.ones(2, 4)
optimiser = torch.optim.SGD(layer.parameters(), lr=0.001)
with torch.autograd.profiler.emit_nvtx(record_shapes=sys.argv[3] == "True"):
    for _ in range(int(sys.argv[2])):
        with record_function("step"):
            with record_function("forward"):
                loss = layer(data).tanh().sum()
            with record_function("backward"):
                loss.backward()
            optimiser.step()
            optimiser.zero_grad()
print(loss.item())
"""

# Each call makes its range, and then fails for lack of a communicator. Type 7 is float.
COLLECTIVES = """
import ctypes as c, sys
nccl, count, null = c.CDLL(sys.argv[1]), c.c_size_t, c.c_void_p()
print(nccl.ncclCommFinalize(null))
for _ in range(3):
    print(nccl.ncclAllReduce(null, null, count(1000), 7, 0, null, null))
print(nccl.ncclAllGather(null, null, count(5 << 30), 7, null, null))
print(nccl.ncclReduceScatter(null, null, count(30), 7, 0, null, null))
print(nccl.ncclBroadcast(null, null, count(40), 7, 0, null, null))
print(nccl.ncclReduce(null, null, count(50), 7, 0, 0, null, null))
nccl.ncclGroupStart()
nccl.ncclSend(null, count(60), 7, 1, null, null)
nccl.ncclRecv(null, count(70), 7, 1, null, null)
print(nccl.ncclGroupEnd())
"""


@harness.only_with_all
class RealLibraries(building.Case):
    @unittest.skipUnless(PYTORCH.exists() and NVTX_HEADERS, "needs PyTorch and NVTX's headers")
    def test_emit_nvtx_gives_one_row_for_each_operator_and_phase(self) -> None:
        stubs = self.folder / "stubs.so"
        source = Path(__file__).with_name("torch_nvtx_stubs.cpp")
        flags = [f"-I{PYTORCH}/include", f"-I{NVTX_HEADERS}", f"-L{PYTORCH}/lib", "-ltorch_cpu"]
        self.call("g++", "-std=c++20", "-shared", "-fPIC", source, "-o", stubs, *flags)

        def train(steps: int, shapes: bool) -> harness.Run:
            return profile(PYTORCH / "bin/python", "-c", TRAINING, stubs, steps, shapes)

        result = train(1000, shapes=False)
        print(result.stderr)
        calls = by_path(result.report, "calls")
        backward = "step/backward/autograd::engine::evaluate_function: AddmmBackward0"
        for path in (
            "step",
            "step/forward/aten::linear/aten::addmm",
            "step/forward/aten::tanh",
            f"{backward}/AddmmBackward0",
            "step/Optimizer.step#SGD.step",
        ):
            self.assertEqual(calls.get(path), 1000, path)
        one_step = by_path(train(1, shapes=True).report, "calls")
        self.assertEqual(calls, {path: 1000 * count for path, count in one_step.items()})

    @unittest.skipUnless(NCCLS, "needs NCCL")
    def test_nccls_payloads_give_each_collectives_bytes(self) -> None:
        for library in NCCLS:
            with self.subTest(library.parents[1].name):
                result = profile(sys.executable, "-c", COLLECTIVES, library)
                self.assertEqual(
                    by_path(result.report, "declared_bytes"),
                    {
                        "NCCL:ncclAllReduce": 12000,
                        "NCCL:ncclAllGather": 20 << 30,
                        "NCCL:ncclReduceScatter": 120,
                        "NCCL:ncclBroadcast": 160,
                        "NCCL:ncclReduce": 200,
                        "NCCL:ncclGroupEnd/NCCL:ncclRecv+ncclSend": 520,
                    },
                )
                self.assertEqual(result.scope("NCCL:ncclCommFinalize")["calls"], 1)


if __name__ == "__main__":
    harness.main()
