"""The dispatch mode behind `tcnum.torch.emulate`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from tcnum import _core, _html
from tcnum._arguments import SeedStream
from tcnum._core import Error
from tcnum._formats import as_format
from tcnum._matmul import multiply
from tcnum._options import UnitOptions, choose_schedule, choose_unit
from tcnum._profiles import Prediction, adopt_prediction, choose_profile
from tcnum._schedules import SCHEDULE_KEYWORDS, Schedule
from tcnum._torch_calls import Call, Grouped, read_call
from tcnum._torch_dispatch import ProductMode
from tcnum._torch_library import describe, format_of
from tcnum._units import Instruction, find_architecture, format_pair

_HAS_PRODUCTS = re.compile(
    r"attention|transformer|conv(olution|\dd|_)|rnn|lstm|gru|linear($|_)|matmul|mm(_|$)"
)


@dataclass
class Coverage:
    """What ran where. It fills in as the block runs.

    Attributes:
        emulated: The number of calls of each operation that went through the emulator.
        native: The same for those that PyTorch ran itself. Views, which compute nothing, are left out.
        missed: Those of `native` that multiply matrices, each with the reason.
        backends: The number of products that each of the emulator's back ends computed.
        basis: The number of products whose order was ``"recorded"``, ``"inferred"`` or ``"assumed"``, or
            ``"given"`` by the caller's schedule.
        assumptions: The number of assumed orders, for each reason.
    """

    emulated: Counter[str] = field(default_factory=Counter)
    native: Counter[str] = field(default_factory=Counter)
    missed: dict[str, str] = field(default_factory=dict)
    backends: Counter[str] = field(default_factory=Counter)
    basis: Counter[str] = field(default_factory=Counter)
    assumptions: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        def listed(counts: Counter[str]) -> str:
            return ", ".join(f"{name} ({count})" for name, count in counts.most_common()) or "nothing"

        lines = [f"emulated: {listed(self.emulated)}", f"native: {listed(self.native)}"]
        lines += [f"not emulated: {name}, as {why}" for name, why in self.missed.items()]
        lines += [f"orders: {listed(self.basis)}"] * bool(self.basis)
        return "\n".join(lines + [f"assumed ({count}): {why}" for why, count in self.assumptions.items()])

    def _repr_html_(self) -> str:
        rows = [(name, count, "emulated", "") for name, count in self.emulated.most_common()]
        rows += [
            (name, count, "native", self.missed.get(name, "")) for name, count in self.native.most_common()
        ]
        rows += [
            (f"{basis} orders", count, "emulated", "; ".join(self.assumptions) * (basis == "assumed"))
            for basis, count in self.basis.most_common()
        ]
        return _html.table(["operation", "calls", "ran", "note"], rows)


class Emulation(ProductMode):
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

    def on_native(self, name: str, func: Any, is_opaque: bool) -> None:
        if func is None:
            self._miss(name, "it runs functions that are hidden from the emulator")
        elif is_opaque and _HAS_PRODUCTS.search(name):
            self._miss(name, "it is one fused or specialised kernel")
        if func is None or not (func.is_view or name == "_unsafe_view"):
            self.coverage.native[name] += 1

    def on_product(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = func.overloadpacket.__name__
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
        self.coverage.native[name] += 1
        return result

    def _miss(self, name: str, why: str) -> None:
        if self.strict:
            raise Error(f"strict is set, but {name} is not emulated, as {why}")
        self.coverage.missed.setdefault(name, why)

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
