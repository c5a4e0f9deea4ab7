"""Judging a kernel whose meaning is a PyTorch function. docs/contributors/bounds.md gives the reasons."""

from __future__ import annotations

import copy
import dataclasses
import json
import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import torch
from torch import Tensor
from torch.utils._pytree import keystr, tree_flatten_with_path, tree_leaves, tree_map

from tcnum import _core
from tcnum._analysis.checking import CheckResult, Verdict, adopt_check
from tcnum._base.arrays import Array, View, stacked, to_numpy
from tcnum._base.coverage import Coverage
from tcnum._base.formats import element_format
from tcnum._core import Error
from tcnum.torch._wide import in_f64, wide_type

# The samples of errors to draw, and the margin above which more could not acquit.
_ROUNDS = ((4, 1000.0), (16, 3.0), (48, 0.0))


@dataclass(frozen=True, kw_only=True, repr=False)
class FunctionCheck(CheckResult):
    """The outcome of `check_function`. The fields of a `tcnum.CheckResult` are those of the worst result.

    Attributes:
        results: The outcome for each of the function's results, by a name such as ``"[1]"``.
        coverage: Which of its operators were emulated. PyTorch's own gave the errors of the others.
    """

    results: dict[str, CheckResult]
    coverage: Coverage


class Invocation(NamedTuple):
    """All that the function is given."""

    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]
    grad_outputs: Any

    def changed(self, change: Callable[[Tensor], Tensor]) -> Invocation:
        """With new leaves. A tensor that is given twice stays one, and a run cannot alter the caller's."""
        copies: dict[int, Any] = {}

        def copy_of(x: Any) -> Any:
            if isinstance(x, Tensor) and id(x) not in copies:
                is_real = x.is_floating_point() or x.is_complex()
                copies[id(x)] = (change(x.detach()) if is_real else x).clone().requires_grad_(x.requires_grad)
            return copies.get(id(x), x)

        return Invocation(*tree_map(copy_of, tuple(self)))

    def run(self, function: Callable[..., Any]) -> dict[str, Tensor]:
        """The results, or the gradients, by name."""
        own = copy.deepcopy(function) if isinstance(function, torch.nn.Module) else function
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            results = own(*self.arguments, **self.keywords)
            if self.grad_outputs is not None:
                results = self._gradients(results)
        return {name: x.detach() for name, x in named_leaves(results).items()}

    def _gradients(self, results: Any) -> tuple[Tensor, ...]:
        given = tree_leaves((self.arguments, self.keywords))
        inputs = {id(x): x for x in given if isinstance(x, Tensor) and x.requires_grad}
        if not inputs:
            raise Error("grad_outputs is given, but no argument requires a gradient")
        outputs, weights = (
            list(named_leaves(results).values()),
            list(named_leaves(self.grad_outputs).values()),
        )
        if len(weights) != len(outputs):
            raise Error(f"grad_outputs has {len(weights)} tensors, but the function returns {len(outputs)}")
        return torch.autograd.grad(outputs, list(inputs.values()), weights, materialize_grads=True)


def named_leaves(tree: Any) -> dict[str, Array]:
    return {keystr(path): x for path, x in tree_flatten_with_path(tree)[0] if hasattr(x, "shape")}


def _view(x: Array) -> View:
    if isinstance(x, Tensor):
        x = torch.view_as_real(x.resolve_conj()) if x.is_complex() else x
    array = stacked(to_numpy(x))
    return array, element_format(array.dtype)


class Sampler:
    """Draws a right kernel's errors on operands that are like the given ones."""

    def __init__(
        self,
        function: Callable[..., Any],
        given: Invocation,
        emulated: Callable[[], AbstractContextManager[Coverage]],
    ) -> None:
        self.function, self.given, self.emulated = function, given, emulated
        self.random = torch.Generator().manual_seed(0)
        with emulated() as self.coverage:
            self.expected = given.changed(torch.clone).run(function)
        self.exact = self._exact(given, 0)
        self.errors: list[dict[str, Tensor]] = []
        tensors = [x for x in tree_leaves(tuple(given)) if isinstance(x, Tensor)]
        longest = max((max(x.shape, default=1) for x in tensors), default=1)
        is_f64 = all(x.dtype == wide_type(x.dtype) for x in self.expected.values())
        # What a chain of sums along the longest axis loses, beside a few approximate functions.
        roundoff = 2**-53 if is_f64 else 2**-24
        self.allowance = roundoff * (3 + math.sqrt(longest) / 2)
        # Equal terms are all rounded the same way.
        self.chain_allowance = roundoff * max(map(_longest_repetition, tensors), default=0) / 6

    def _exact(self, given: Invocation, noise: float) -> dict[str, Tensor]:
        def widened(x: Tensor) -> Tensor:
            factors = 1 + noise * torch.randn(x.shape, generator=self.random, dtype=torch.float64)
            return x.to(wide_type(x.dtype)) * factors.to(x.device) if noise else x.to(wide_type(x.dtype))

        wide = given.changed(widened)
        with in_f64():
            return wide.run(self.function)

    def _shrunk(self, x: Tensor) -> Tensor:
        """By a few ulps. One factor for all keeps equal values equal, and so their errors alike."""
        ulps = 0.5 + 4 * torch.rand((), generator=self.random).item()
        return (x.to(wide_type(x.dtype)) * (1 - min(ulps * torch.finfo(x.dtype).eps, 1 / 8))).to(x.dtype)

    def draw(self, count: int) -> None:
        """Until there are this many."""
        while len(self.errors) < count:
            nearby = self.given.changed(self._shrunk)
            exact = self._exact(nearby, self.allowance)
            with self.emulated():
                right = nearby.run(self.function)
            self.errors.append(
                {name: _difference(right[name], x, self.exact[name]) for name, x in exact.items()}
            )

    def judge(self, name: str, actual: Array) -> CheckResult:
        expected, view = self.expected[name], _view(actual)
        if tuple(actual.shape) != expected.shape:
            raise Error(
                f"actual{name} is {tuple(actual.shape)}, but the function gives {tuple(expected.shape)}"
            )
        for count, hopeless in _ROUNDS:
            self.draw(count)
            errors = [_view(each[name]) for each in self.errors]
            report = _core.check_against(
                view, _view(self.exact[name]), _view(expected), errors, self.allowance, self.chain_allowance
            )
            if not 0.8 < report["margin"] < hopeless:
                break
        return adopt_check(
            report, view[0].shape, (*actual.shape, 2) if expected.is_complex() else actual.shape
        )


def _longest_repetition(x: Tensor) -> float:
    """About how many values along its longest axis have the magnitude of the one before."""
    if not x.is_floating_point() or x.numel() < 2:
        return 0
    line = x.detach().double().abs().movedim(x.shape.index(max(x.shape)), -1)
    return float((line[..., 1:] == line[..., :-1]).sum(-1).max())


def _difference(right: Tensor, exact: Tensor, model: Tensor) -> Tensor:
    """NaNs if the nearby operands gave another shape."""
    wide = torch.complex128 if model.is_complex() else torch.float64
    if right.shape == exact.shape == model.shape:
        return right.to(wide) - exact.to(wide)
    return torch.full(model.shape, math.nan, dtype=wide)


def judge_function(actual: Any, sampler: Sampler) -> FunctionCheck:
    given, names = named_leaves(actual), list(sampler.expected)
    if len(given) != len(names) or not names:
        raise Error(f"actual has {len(given)} tensors, but the function gives {len(names)}")
    # A tuple may stand for a list, or for a lone tensor.
    matched = given if set(given) == set(names) else dict(zip(names, given.values(), strict=True))
    results = {name: sampler.judge(name, matched[name]) for name in names}
    worst = max(
        results.values(), key=lambda x: (get_args(Verdict).index(x.verdict), x.inconclusive, x.margin)
    )

    lines = [worst.text] if len(names) == 1 else [f"actual{name}: {x}" for name, x in results.items()]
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
