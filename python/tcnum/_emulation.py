"""The dispatch mode behind `tcnum.torch.emulate`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from tcnum import _core
from tcnum._attention import AttentionPrediction, adopt_attention
from tcnum._convolution import ConvolutionOrder
from tcnum._core import Error
from tcnum._coverage import Tally
from tcnum._emulated_products import Products, choose_products
from tcnum._formats import as_format
from tcnum._options import choose_execution
from tcnum._profiles import Settings
from tcnum._schedules import Schedule, adopt_schedule
from tcnum._torch_calls import Call, Grouped, read_call
from tcnum._torch_dispatch import Arguments, Keywords, OperationMode, Operator, WholeOutcome, is_plain
from tcnum._torch_kernels import AttentionArguments, ConvolutionArguments, allowed_kernels
from tcnum._torch_steps import EXACT, READERS, SAME, Outcome, Steps

_HAS_PRODUCTS = re.compile(
    r"attention|transformer|conv(olution|\dd|_)|rnn|lstm|gru|linear($|_)|matmul|mm(_|$)"
)


class Emulation(OperationMode):
    def __init__(
        self,
        profile: _core.Profile,
        options: dict[str, Any],
        schedule: Schedule | Callable[[Call], Schedule] | None,
        strict: bool,
    ) -> None:
        super().__init__()
        self.profile, self.tally = profile, Tally(strict)
        self.coverage = self.tally.coverage
        self.products, self.wide_products = choose_products(profile, options, schedule, self.tally)
        self.architecture, self.has_own_unit = self.products.architecture, self.products.has_own_unit
        self.attention: dict[Settings, AttentionPrediction] = {}
        # Only products are held to the CUDA back end. The other calls use it where they can.
        self.backend = "auto" if options.get("backend") in (None, "cuda") else options["backend"]
        self.execution = choose_execution(options | {"backend": self.backend})
        self.is_nvidia = self.architecture is not None and self.architecture.vendor == "NVIDIA"
        self.steps = Steps(self.execution, profile.provenance()[2] or 132)

    def _products_for(self, x: Tensor) -> Products:
        return self.wide_products if x.itemsize > 2 else self.products

    def on_unseen(self, name: str, hides_functions: bool) -> None:
        if hides_functions:
            self.tally.missed(name, "it runs functions that are hidden from the emulator")
        else:
            self._count_unmodelled(name)

    def on_other(self, op: Operator, args: Arguments, kwargs: Keywords) -> Any:
        stem = op.name.removesuffix("_")
        outcome = SAME if stem in EXACT else self._step(stem, args, kwargs)
        if isinstance(outcome, Tensor):
            self._count_step(op.name)
            return _deliver(outcome, args[0] if stem != op.name else None, kwargs.get("out"))
        result = op.func(*args, **kwargs)
        if outcome is SAME or _is_on_integers(op.func, args, result):
            self.coverage.native[op.name] += 1
        else:
            self._count_unmodelled(op.name)
        return result

    def on_whole(self, op: Operator, args: Arguments, kwargs: Keywords) -> WholeOutcome:
        if op.name == "scaled_dot_product_attention":
            return self._attend(op, args, kwargs)
        if isinstance(outcome := self._step(op.name, args, kwargs), Tensor):
            self._count_step(op.name)
            return outcome
        return None

    def _step(self, name: str, args: Arguments, kwargs: Keywords) -> Outcome:
        if name not in READERS or not all(map(is_plain, args)):
            return None
        if "out" in kwargs:
            kwargs = {key: x for key, x in kwargs.items() if key != "out"}
        device = next((x.device for x in args if isinstance(x, Tensor) and not x.is_cpu), None)
        if device is not None:
            # The GPU that holds the tensors runs the very kernels that are modelled.
            return SAME if device.type == "cuda" and self.is_nvidia and not torch.version.hip else None
        try:
            outcome = READERS[name](self.steps, *args, **kwargs)
        except Error:
            return None  # PyTorch has its own words for invalid arguments.
        return outcome if self.is_nvidia or outcome is SAME else None

    def _count_step(self, name: str) -> None:
        self.coverage.emulated[name] += 1
        if self.architecture and self.architecture.name != "Hopper":
            self.coverage.assumptions["the steps between products are taken to be those of an H100"] += 1

    def _count_unmodelled(self, name: str) -> None:
        if not _HAS_PRODUCTS.search(name):
            self.tally.may_differ(name)
        elif "backward" in name:
            self.tally.missed(name, "this backward pass is not modelled")
        else:
            self.tally.missed(name, "it is one fused or specialised kernel")

    def _attend(self, op: Operator, args: Arguments, kwargs: Keywords) -> WholeOutcome:
        given = AttentionArguments(*args, **kwargs)
        if why := given.obstacle():
            if given.dropout_p:
                self.tally.missed(op.name, why)
            return None
        if not given.may_be_fused() or given.query.itemsize == 8:
            return given.unfused
        try:
            call, in_format = given.read(self.backend), as_format(given.query.dtype)
        except Error:
            return None  # PyTorch has its own words for invalid arguments.
        described = call.describe(in_format, allowed_kernels())
        if described not in self.attention:
            self.attention[described] = adopt_attention(self.profile.predict_attention(described))
        order = self.attention[described]
        if not order.is_fused or (self.wide_products.has_own_unit and in_format.itemsize > 2):
            return given.unfused
        unit = self.products.own_unit(in_format) if self.has_own_unit else order.unit
        basis = ("assumed", "the unit was chosen") if self.has_own_unit else (order.basis, order.note)
        made = call.run(unit, order._native, in_format, self.execution)
        if made.varying:
            basis = (
                "assumed",
                "the card's own bits may vary, since the kernel adds its warps' sums in any order",
            )
        self.tally.order(op.name, *basis)
        self.coverage.backends[made.backend] += 1
        self.coverage.emulated[op.name] += 1
        return given.laid_out(made.o, order.kernel)

    def on_convolution(self, op: Operator, args: Arguments, kwargs: Keywords) -> Any:
        given = ConvolutionArguments(*args, **kwargs)
        try:
            call = None if (why := given.obstacle()) else given.read(self.backend)
        except Error as error:
            call, why = None, str(error)
        if call is None:
            result = op.func(*args, **kwargs)
            self.tally.missed(op.name, why)
            return result
        order = ConvolutionOrder.adopt(self.profile.predict_convolution(given.describe(call)))
        unit, schedule, basis = order.unit, order.schedule, (order.basis, order.note)
        if (products := self._products_for(given.x)).has_own_unit:
            unit, basis = products.own_unit(given.in_format), ("assumed", "the unit was chosen")
            steps = adopt_schedule(schedule.product).replace(**products.words)
            schedule = schedule.with_product(steps.replace(convert=steps.convert or "rne")._native)
        y, backend = call.run(unit, schedule, self.execution)
        if order.is_finite_only and not all(x.isfinite().all() for x in (given.x, given.w, y)):
            basis = "assumed", "the kernel does not treat infinities and NaNs as the model does"
        self.tally.order(op.name, *basis)
        self.coverage.backends[backend] += 1
        self.coverage.emulated[op.name] += 1
        return y.contiguous(memory_format=given.memory_format)

    def on_product(self, op: Operator, args: Arguments, kwargs: Keywords) -> Any:
        func, name = op.func, op.name
        call = read_call(func, self.architecture.vendor if self.architecture else "NVIDIA", args, kwargs)
        outcome: Tensor | str
        if isinstance(call, Call):
            outcome = self._products_for(call.a).run(call)
        elif isinstance(call, Grouped):
            outcome = self._products_for(call.like.a).run_groups(call)
        else:
            outcome = call
        if isinstance(outcome, Tensor):
            self.coverage.emulated[name] += 1
            return _deliver(outcome, args[0] if name.endswith("_") else None, kwargs.get("out"))
        result = func(*args, **kwargs)
        self.tally.missed(name, outcome)
        return result


def _is_on_integers(func: Any, args: Arguments, result: Any) -> bool:
    tensors = [x for x in tree_leaves((args, result)) if isinstance(x, Tensor)]
    is_random = torch.Tag.nondeterministic_seeded in func.tags
    return not is_random and not any(x.is_floating_point() or x.is_complex() for x in tensors)


def _deliver(result: Tensor, in_place: Tensor | None, out: Tensor | None) -> Tensor:
    if in_place is not None:
        if in_place.shape != result.shape:
            raise RuntimeError(
                f"a result of shape {tuple(result.shape)} cannot replace {tuple(in_place.shape)}"
            )
        return in_place.copy_(result)
    if out is None:
        return result
    if out.dtype != result.dtype:
        raise RuntimeError(f"out is in {out.dtype}, but the result is in {result.dtype}")
    return (out if out.shape == result.shape else out.resize_(result.shape)).copy_(result)
