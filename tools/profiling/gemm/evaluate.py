"""Measure how many fresh calls of SGEMM, DGEMM, CGEMM and ZGEMM `predict` gets exactly."""

from __future__ import annotations

import argparse
import collections
from pathlib import Path

from tcnum._base.requests import choose_profile
from tcnum._ops.profiles import adopt_prediction
from tools.profiling.gemm.calls import DTYPES, Probes, fresh_calls, load_probes, save_probes
from tools.profiling.gemm.orders import described, is_exact


def judge(probes: Probes, profile: Path | None = None) -> collections.Counter[tuple[str, str, bool]]:
    """How many calls there are of each routine, basis and outcome."""
    chosen = choose_profile(profile, "H100")
    orders = {call: adopt_prediction(chosen.predict(described(call))) for call in probes}
    return collections.Counter(
        (call.in_format, order.basis, is_exact(order, call, probes[call])) for call, order in orders.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("probes", type=Path, help="a .npz file; if it does not exist, the GPU makes it")
    parser.add_argument("--calls", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1, help="draws the calls")
    parser.add_argument("--sides", type=int, nargs=2, default=(16, 8192), metavar=("LEAST", "MOST"))
    parser.add_argument("--profile", type=Path, help="in place of the shipped one")
    arguments = parser.parse_args()
    if not arguments.probes.exists():
        calls = fresh_calls(arguments.calls, arguments.seed, *arguments.sides)
        save_probes(arguments.probes, {call: call.probe() for call in calls})
    outcomes = judge(load_probes(arguments.probes), arguments.profile)
    for name in (*DTYPES, "recorded", "inferred", "assumed", "all"):
        counts = [(key[-1], count) for key, count in outcomes.items() if name in (*key, "all")]
        exact = sum(count for is_right, count in counts if is_right)
        print(f"{name}: {exact} of {sum(count for _, count in counts)} are exact")


if __name__ == "__main__":
    main()
