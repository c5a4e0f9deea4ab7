"""Repeats on "cuda" the calls of the captures in data/, and prints how many results are the card's."""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from tools.networks.random_calls import CALLS, digest

from tcnum.torch._cuda import the_gpu

DATA = Path("data")


def doubts():
    coverage = the_gpu().coverage
    return coverage.assumptions.total() + coverage.may_differ.total()


def outcome(function, *arguments, expected):
    before = doubts()
    is_exact = digest(function(*arguments)) == expected
    return "exact" if is_exact else "reported" if doubts() > before else "different"


def results(kind, step):
    return json.loads((DATA / f"networks/{kind}.json").read_text())["results"][::step]


def calls(kind, step):
    for seed, expected, _ in results(kind, step):
        call = CALLS[kind].draw(seed)
        yield outcome(call.run, *(x if x is None else x.cuda() for x in call.operands()), expected=expected)


def networks(step):
    from tools.networks.networks import Run

    for fields, expected, _ in results("network", step):
        model, x = (run := Run(*fields)).build()
        yield outcome(run.logits, model.cuda(), x.cuda(), expected=expected)


def kernels(step):
    import triton
    from tools.triton_kernels import capture

    version = ".".join(triton.__version__.split(".")[:2])
    hashes = json.loads((DATA / f"triton/hashes-{version}.json").read_text())["hashes"]
    for name, expected in list(hashes.items())[::step]:
        yield "exact" if capture.digest(capture.ALL_CONFIGURATIONS[name]("cuda")) == expected else "different"


def random_numbers(_step):
    captured = np.load(DATA / "training/backward-1.npz")
    torch.manual_seed(1)
    torch.set_default_device("cuda")
    for n in (1000, 700001):
        draws = {
            "rand": torch.rand(n),
            "randn": torch.randn(n),
            "randn.bf16": torch.randn(n, dtype=torch.bfloat16),
            "randn.f64": torch.randn(n, dtype=torch.float64),
            "randint": torch.randint(50257, (n,)),
            "uniform.f16": torch.empty(n, dtype=torch.float16).uniform_(-3, 5),
            "dropout": torch.nn.functional.dropout(torch.ones(n), 0.25),
        }
        for name, x in draws.items():
            kept = x[:: 211 if n > 1000 else 1].cpu().contiguous().view(torch.uint8).numpy()
            yield "exact" if kept.tobytes() == captured[f"random.{name}.{n}"].tobytes() else "different"


if __name__ == "__main__":
    kind, step = sys.argv[1], int(sys.argv[2])
    others = {"network": networks, "triton": kernels, "random": random_numbers}
    print(json.dumps(Counter(others[kind](step) if kind in others else calls(kind, step))))
