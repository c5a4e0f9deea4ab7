#!/usr/bin/env python3
"""Measure on this GPU how many fresh calls `predict` gets exactly, before and after `record`."""

from __future__ import annotations

import argparse
import collections
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from calls import Call, fresh_calls

import tcnum.torch
from tcnum._matching import same_bits
from tcnum._probing import SIDE, Probe, probe
from tcnum._profiles import adopt_prediction, choose_profile
from tcnum._recording import find_card

# `record` does not use this seed.
PROBE_SEED = 103


def is_exact(order: tcnum.Prediction, call: Call, seen: Probe) -> bool:
    """Whether the order gives every output of the whole probe."""
    if seen.others is None:
        return False
    corners = {tuple(each): part.d for part in seen.others for each in part.rectangles}
    schedules = {
        (x.rows.start, x.rows.stop, x.columns.start, x.columns.stop): x.schedule for x in order.regions
    }
    if corners.keys() != schedules.keys():
        return False
    bias = seen.addend if call.bias else None
    for schedule, d in {(order.schedule, seen.d), *((schedules[key], d) for key, d in corners.items())}:
        whole = tcnum.matmul(seen.a, seen.b, bias=bias, unit=order.unit, schedule=schedule)
        if not same_bits(whole[: len(d), : d.shape[1]], d):
            return False
    return True


def report(title: str, profile: Path | None, probes: dict[Call, Probe]) -> None:
    chosen = choose_profile(profile, None if profile else find_card().name)
    calls: collections.Counter[str] = collections.Counter()
    exact: collections.Counter[str] = collections.Counter()
    for call, seen in probes.items():
        order = adopt_prediction(chosen.predict(call.described()))
        calls[order.basis] += 1
        exact[order.basis] += is_exact(order, call, seen)
    parts = ", ".join(
        f"{exact[basis]} of {calls[basis]} {basis}" for basis in ("recorded", "inferred", "assumed")
    )
    print(f"{title}: {exact.total()} of {len(probes)} are exact: {parts}")


def save_sample(path: Path, source: str, seed: int, probes: Sequence[tuple[Call, np.ndarray, bool]]) -> None:
    """Each probe is a call, its first corner in f32, and whether all its other outputs repeat that."""
    corners = np.zeros((len(probes), SIDE, SIDE), np.float32)
    for corner, (_, d, _) in zip(corners, probes, strict=True):
        corner[: len(d), : d.shape[1]] = d
    columns = {name: np.array([getattr(call, name) for call, _, _ in probes]) for name in Call._fields}
    columns |= {"corner": corners, "is_uniform": np.array([is_uniform for _, _, is_uniform in probes])}
    with path.open("xb") as file:
        np.savez_compressed(file, allow_pickle=False, source=source, seed=seed, **columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1, help="draws the calls")
    parser.add_argument("--sample", type=Path, help="a new .npz file for the first 500 probes")
    arguments = parser.parse_args()
    calls = fresh_calls(arguments.calls, arguments.seed)
    probes = {call: probe(call.run, *call.empty_operands(), PROBE_SEED) for call in calls}
    report("predict", None, probes)
    if arguments.sample:
        sample = [(call, x.d.float().numpy(), x.others == []) for call, x in probes.items()][:500]
        save_sample(arguments.sample, f"{find_card().library} on the {find_card().name}", PROBE_SEED, sample)
    with tempfile.TemporaryDirectory() as folder:
        with tcnum.torch.record(Path(folder, "run.json")) as recording:
            for call in calls:
                call.run(*call.empty_operands())
                torch.cuda.empty_cache()
        print(recording)
        report("after record", Path(folder, "run.json"), probes)


if __name__ == "__main__":
    main()
