"""Scopes in real PyTorch, which compiles the same with gpuscope on and off."""

from __future__ import annotations

import unittest

import harness
import scripts
from building import OTHER_VERSIONS

PYTHON = OTHER_VERSIONS / "pytorch/bin/python"
TRAINING = """
import gpuscope, torch
graphs = []
def count_graphs(graph, inputs):
    graphs.append(len(graph.graph.nodes))
    return graph
class Model(torch.nn.Linear):
    @gpuscope.scope("model")
    def forward(self, x):
        with gpuscope.scope("linear"):
            gpuscope.declare_work(bytes=64)
            return super().forward(x).relu()
torch.manual_seed(0)
eager = Model(4, 4)
compiled = torch.compile(eager, backend=count_graphs, fullgraph=True)
for name, model in [("eager", eager), ("compiled", compiled)] * 3:
    with gpuscope.scope(name):
        model(torch.ones(4)).sum().backward()
print(graphs, eager.weight.grad.sum())
"""


class Compiled(unittest.TestCase):
    def test_no_graph_is_broken_or_compiled_again(self) -> None:
        result = harness.run_unharmed([PYTHON, "-c", TRAINING], {"PYTHONPATH": scripts.PACKAGES})
        self.assertRegex(result.stdout, r"^\[\d+\] tensor", result.stderr)
        paths = ["eager", "eager/model", "eager/model/linear", "compiled"]
        self.assertEqual(scripts.calls(result), dict.fromkeys(paths, 3))
        self.assertEqual(result.stderr.count("that torch.compile traces are left out"), 1)


if __name__ == "__main__":
    if not PYTHON.exists() or not harness.THOROUGH:
        harness.skip_all("needs PyTorch, which tools/test --all unpacks")
    harness.main()
