"""The dispatch mode behind `tcnum.torch.emulate`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from tcnum import _core
from tcnum._arguments import SeedStream
from tcnum._attention import AttentionPrediction, adopt_attention
from tcnum._convolution import ConvolutionOrder
from tcnum._core import Error
from tcnum._coverage import Coverage
from tcnum._formats import Format, as_format
from tcnum._matmul import multiply
from tcnum._options import UnitOptions, choose_execution, choose_schedule, choose_unit
from tcnum._profiles import Prediction, Settings, adopt_prediction, choose_profile
from tcnum._schedules import SCHEDULE_KEYWORDS, Schedule, adopt_schedule
from tcnum._torch_calls import Call, Grouped, read_call
from tcnum._torch_dispatch import Arguments, Keywords, OperationMode, Operator, WholeOutcome, is_plain
from tcnum._torch_kernels import AttentionArguments, ConvolutionArguments, allowed_kernels
from tcnum._torch_library import describe, format_of
from tcnum._torch_steps import EXACT, READERS, SAME, Outcome, Steps
from tcnum._units import Instruction, Unit, find_architecture, format_pair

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
        self.profile, self.options, self.schedule, self.strict = profile, options, schedule, strict
        self.coverage = Coverage()
        self.predictions: dict[tuple[str, int, int, int], Prediction] = {}
        seed = options.get("seed", 0)
        self.seeds = seed if isinstance(seed, SeedStream) else SeedStream(seed)
        self.architecture = find_architecture(options["gpu"]) if "gpu" in options else None
        self.has_own_unit = not options.keys().isdisjoint(UnitOptions.__annotations__.keys() - {"gpu"})
        self.has_own_formats = not options.keys().isdisjoint({"in_format", "instruction", "unit", "model"})
        self.has_own_steps = not options.keys().isdisjoint(SCHEDULE_KEYWORDS)
        self.attention: dict[Settings, AttentionPrediction] = {}
        # Only products run on the CUDA back end.
        is_cuda = options.get("backend") == "cuda"
        self.execution = choose_execution(options | {"backend": "auto"} if is_cuda else options)
        self.is_nvidia = self.architecture is not None and self.architecture.vendor == "NVIDIA"
        self.steps = Steps(self.execution, profile.provenance()[2] or 132)

    def on_unseen(self, name: str, hides_functions: bool) -> None:
        if hides_functions:
            self._miss(name, "it runs functions that are hidden from the emulator")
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
        if _HAS_PRODUCTS.search(name):
            is_backward = "backward" in name
            self._miss(
                name,
                "its backward pass stays native" if is_backward else "it is one fused or specialised kernel",
            )
        elif self.strict:
            raise Error(f"strict is set, but {name} is not emulated, and its bits may differ from the GPU's")
        else:
            self.coverage.native[name] += 1
            self.coverage.may_differ[name] += 1

    def _own_unit(self, in_format: Format) -> Unit:
        named = {} if self.has_own_formats else {"in_format": in_format}
        return choose_unit(self.options | named, (in_format, in_format, 0, False, None, 0))

    def _attend(self, op: Operator, args: Arguments, kwargs: Keywords) -> WholeOutcome:
        given = AttentionArguments(*args, **kwargs)
        if why := given.obstacle():
            if given.dropout_p:
                self._miss(op.name, why)
            return None
        if not given.may_be_fused() or given.query.itemsize == 8:
            return given.unfused
        call, in_format = given.read(), as_format(given.query.dtype)
        described = call.describe(in_format, allowed_kernels())
        if described not in self.attention:
            self.attention[described] = adopt_attention(self.profile.predict_attention(described))
        order = self.attention[described]
        if not order.is_fused or (self.has_own_unit and in_format.itemsize > 2):
            return given.unfused
        unit = self._own_unit(in_format) if self.has_own_unit else order.unit
        basis = ("assumed", "the unit was chosen") if self.has_own_unit else (order.basis, order.note)
        self._count_basis(op.name, *basis)
        o, _, backend = call.run(unit, order._native, in_format, self.execution)
        self.coverage.backends[backend] += 1
        self.coverage.emulated[op.name] += 1
        return given.laid_out(o, order.kernel)

    def on_convolution(self, op: Operator, args: Arguments, kwargs: Keywords) -> Any:
        given = ConvolutionArguments(*args, **kwargs)
        try:
            call = None if (why := given.obstacle()) else given.read()
        except Error as error:
            call, why = None, str(error)
        if call is None:
            result = op.func(*args, **kwargs)
            self._miss(op.name, why)
            return result
        order = ConvolutionOrder.adopt(self.profile.predict_convolution(given.describe(call)))
        unit, schedule, basis = order.unit, order.schedule, (order.basis, order.note)
        if order.is_finite_only and not (given.x.isfinite().all() and given.w.isfinite().all()):
            basis = "assumed", "the kernel spreads infinities and NaNs to other outputs than the model does"
        if self.has_own_unit:
            unit, basis = self._own_unit(given.in_format), ("assumed", "the unit was chosen")
            steps = adopt_schedule(schedule.product)
            schedule = schedule.with_product(steps.replace(convert=steps.convert or "rne")._native)
        self._count_basis(op.name, *basis)
        y, backend = call.run(unit, schedule, self.execution)
        self.coverage.backends[backend] += 1
        self.coverage.emulated[op.name] += 1
        return y.contiguous(memory_format=given.memory_format)

    def on_product(self, op: Operator, args: Arguments, kwargs: Keywords) -> Any:
        func, name = op.func, op.name
        call = read_call(func, self.architecture.vendor if self.architecture else "NVIDIA", args, kwargs)
        outcome: Tensor | str
        if isinstance(call, Call):
            outcome = self._run(call)
        elif isinstance(call, Grouped):
            outcome = self._run_groups(call)
        else:
            outcome = call
        if isinstance(outcome, Tensor):
            self.coverage.emulated[name] += 1
            return _deliver(outcome, args[0] if name.endswith("_") else None, kwargs.get("out"))
        result = func(*args, **kwargs)
        self._miss(name, outcome)
        return result

    def _miss(self, name: str, why: str) -> None:
        if self.strict:
            raise Error(f"strict is set, but {name} is not emulated, as {why}")
        self.coverage.missed.setdefault(name, why)
        self.coverage.native[name] += 1
        self.coverage.may_differ[name] += 1

    def _run_groups(self, grouped: Grouped) -> Tensor | str:
        result = grouped.like.a.new_zeros(grouped.shape, dtype=grouped.like.out_dtype)
        for index, call in grouped.parts:
            if call.a.numel() > 0 and call.b.numel() > 0:
                if isinstance(part := self._run(call), str):
                    return part
                result[index] = part
        return result

    def _run(self, call: Call) -> Tensor | str:
        """The result, or why the product is left to PyTorch."""
        if self.has_own_formats and call.a.dtype == torch.int8:
            return "the unit chosen is for floating-point tensors"
        order, schedule, basis, note = self._choose_order(call)
        options = self.options | {"schedule": schedule}
        is_wide = call.a.itemsize > 2 and not self.has_own_formats
        is_on_cores = self.architecture is not None and not isinstance(order.unit, Instruction)
        if is_wide and is_on_cores and (self.has_own_unit or not self.profile.provenance()[1]):
            advice = "; allow TF32, or pass in_format" if call.a.dtype == torch.float32 else ""
            return f"the {options['gpu']} multiplies {format_of(call.a)} on its ordinary cores{advice}"
        if not self.has_own_unit:
            options["unit"] = order.unit
            del options["gpu"]
        elif is_wide:
            options["in_format"] = order.unit.a_format
        self._count_basis(call, basis, note)
        return self._multiply(call, order, options)

    def _choose_order(self, call: Call) -> tuple[Prediction, Schedule, str, str]:
        """The profile's part in it, the schedule, its basis, and why that is assumed."""
        if self.has_own_unit or self.has_own_steps or self.schedule is not None:
            order = self._unsplit(call)
            call.schedule = order.schedule
            chosen = (self.schedule(call) if callable(self.schedule) else self.schedule) or order.schedule
            if self.has_own_steps or chosen is not order.schedule:
                return order, chosen, "given", ""
            if self.has_own_unit:
                return order, chosen, "assumed", "the unit was chosen, so K is not split"
        order = self._predict(describe(call))
        return order, order.schedule, order.basis, order.note

    def _count_basis(self, call: object, basis: str, note: str) -> None:
        if self.strict and basis == "assumed":
            raise Error(f"strict is set, but the order of {call} is assumed: {note}")
        self.coverage.basis[basis] += 1
        if basis == "assumed":
            self.coverage.assumptions[note] += 1

    def _predict(self, call: _core.LibraryCall) -> Prediction:
        # Making its Python objects takes longer than a small product does.
        key = (self.profile.kind_of(call), call.m, call.n, call.k)
        if key not in self.predictions:
            self.predictions[key] = adopt_prediction(self.profile.predict(call))
        return self.predictions[key]

    def _unsplit(self, call: Call) -> Prediction:
        """The library's habits alone. A unit that the caller chose is taken as it is."""
        if not self.has_own_unit:
            return adopt_prediction(self.profile.follow("", describe(call)))
        changes: dict[str, Any] = {
            "backward": False,
            "fast_accumulation": call.fast_accumulation,
            "unit_scale": None,
        }
        if call.a.dtype == torch.float32 and format_pair(self.options.get("in_format"))[0] == as_format(
            "tf32"
        ):
            changes["in_format"] = "tf32"
        rows = self.architecture.instructions if self.architecture else ()
        is_known = call.a.itemsize > 2 or any(
            row.a_format == format_of(call.a) and not row.scale_format for row in rows
        )
        profile = self.profile if is_known else choose_profile(None, None)
        return adopt_prediction(profile.follow("", describe(call, **changes)))

    def _multiply(self, call: Call, order: Prediction, options: dict[str, Any]) -> Tensor:
        options |= {
            "alpha": call.alpha,
            "beta": call.beta if call.c is not None else 1,
            "out_format": call.out_dtype,
        }
        if call.out_dtype.itemsize == 1:
            options.setdefault("out_overflow", "saturate")
        if self._is_stochastic(options):
            options["seed"] = next(self.seeds) ^ options["schedule"].seed
        operands = (call.a, call.b, call.c, None, call.a_scale, call.b_scale, call.bias)
        result, backend = multiply(operands, options)
        self.coverage.backends[backend] += 1
        whole: Tensor = order._redo_regions(result, call.a, call.b, call.c, options | {"bias": call.bias})
        return whole

    @staticmethod
    def _is_stochastic(options: dict[str, Any]) -> bool:
        if "stochastic" in choose_schedule({**options, "seed": 0}).options:
            return True
        return (
            not {"unit", "model"}.isdisjoint(options) and "stochastic" in choose_unit(options).fields.values()
        )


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
