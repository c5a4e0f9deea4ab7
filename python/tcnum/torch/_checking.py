"""Judging a kernel whose meaning is a PyTorch function."""

from __future__ import annotations

import dataclasses
import json
import math
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor

from tcnum import _core
from tcnum._analysis.checking import CheckResult, Verdict, adopt_check
from tcnum._base.arrays import Array, View, stacked, to_numpy
from tcnum._base.coverage import Coverage
from tcnum._base.formats import element_format
from tcnum._core import Error
from tcnum.torch._sampling import Sampler, named_leaves

# The samples of errors to draw, and the margin above which more could not acquit. Four may all be exact by
# luck, where terms cancel.
_ROUNDS = ((4, math.inf), (16, 3.0), (48, 0.0))


@dataclass(frozen=True, kw_only=True, repr=False)
class FunctionCheck(CheckResult):
    """The outcome of `check_function`. The fields of a `tcnum.CheckResult` are those of the worst result.

    Attributes:
        results: The outcome for each of the function's results, by a name such as ``"[1]"``.
        coverage: Which of its operators were emulated. PyTorch's own gave the errors of the others.
    """

    results: dict[str, CheckResult]
    coverage: Coverage


def _view(x: Array) -> View:
    if isinstance(x, Tensor) and x.is_complex():
        x = torch.view_as_real(x.resolve_conj())
    array = stacked(to_numpy(x))
    return array, element_format(array.dtype)


def _paired(actual: Any, sampler: Sampler) -> dict[str, Any]:
    """What the kernel gave for each of the function's tensors."""
    given, names = named_leaves(actual), list(sampler.returned)
    has_gradients = sampler.given.grad_outputs is not None
    if has_gradients and len(given) == len(sampler.given.inputs()):
        names = names[: len(given)]  # Those of a module's parameters may be left out.
    if len(given) != len(names) or not sampler.expected:
        raise Error(
            f"actual has {len(given)} tensors, but the function gives {len(names) if sampler.expected else 0}"
        )
    # A tuple may stand for a list, or for a lone tensor.
    if isinstance(actual, dict) and set(given) != set(names):
        raise Error(f"actual has the keys {', '.join(given)}, but the function gives {', '.join(names)}")
    paired = given if set(given) == set(names) else dict(zip(names, given.values(), strict=True))
    for name, x in paired.items():
        if x is None and has_gradients:
            paired[name] = torch.zeros_like(sampler.expected[name])
        elif (x is None) != (sampler.returned[name] is None):
            raise Error(f"actual{name} is {'' if x is None else 'not '}None, unlike the function's result")
    return {name: paired[name] for name in names if name in sampler.expected}


def _judge(name: str, actual: Array, sampler: Sampler) -> CheckResult:
    expected = sampler.expected[name]
    if isinstance(actual, int | float):
        actual = torch.tensor(actual, dtype=expected.dtype)
    if np.shape(actual) != expected.shape:
        raise Error(
            f"actual{name} is {tuple(np.shape(actual))}, but the function gives {tuple(expected.shape)}"
        )
    view, right = _view(actual), _view(expected)
    if (view[0].dtype.kind in "biu") != (right[0].dtype.kind in "biu"):
        raise Error(f"actual{name} is in {actual.dtype}, but the function gives {expected.dtype}")
    for count, hopeless in _ROUNDS:
        sampler.draw(count)
        errors, of_chain = ([_view(each[name]) for each in x] for x in (sampler.errors, sampler.chain_errors))
        exact, allowance = _view(sampler.exact[name]), sampler.allowances[name]
        report = _core.check_against(view, exact, right, errors, allowance, sampler.chain_allowance, of_chain)
        if not 0.8 < report["margin"] <= hopeless:
            break
    return adopt_check(
        report, view[0].shape, (*expected.shape, 2) if expected.is_complex() else expected.shape
    )


def judge_function(actual: Any, sampler: Sampler) -> FunctionCheck:
    results = {name: _judge(name, x, sampler) for name, x in _paired(actual, sampler).items()}
    worst = max(
        results.values(), key=lambda x: (get_args(Verdict).index(x.verdict), x.inconclusive, x.margin)
    )

    lines = [worst.text] if len(results) == 1 else [f"actual{name}: {x}" for name, x in results.items()]
    native = sorted(sampler.coverage.may_differ)
    if native:
        lines.append(
            f"the errors of these are PyTorch's own, since they are not emulated: {', '.join(native)}"
        )
    if worst.verdict == "exact":
        lines += [f"assumed: {why}" for why in sampler.coverage.assumptions]
    fields = {each.name: getattr(worst, each.name) for each in dataclasses.fields(worst)}
    fields["text"] = "\n".join(lines)
    fields["json"] = json.dumps(
        worst.to_dict()
        | {"results": {name: x.to_dict() for name, x in results.items()}, "not_emulated": native}
    )
    return FunctionCheck(**fields, results=results, coverage=sampler.coverage)
