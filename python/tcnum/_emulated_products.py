"""The unit and the order that `tcnum.torch.emulate` gives a product."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from tcnum import _core
from tcnum._arguments import SeedStream
from tcnum._coverage import Tally
from tcnum._formats import Format, as_format
from tcnum._matmul import multiply
from tcnum._options import UnitOptions, choose_schedule, choose_unit
from tcnum._profiles import Prediction, adopt_prediction, choose_profile
from tcnum._schedules import SCHEDULE_KEYWORDS, Schedule
from tcnum._torch_calls import Call, Grouped
from tcnum._torch_library import describe, format_of
from tcnum._units import Instruction, Unit, find_architecture, format_pair

_WORD_KEYWORDS = ("multiword", "words", "word_products")
_FORMAT_KEYWORDS = ("in_format", "acc_format", "instruction")

ScheduleChoice: TypeAlias = Schedule | Callable[[Call], Schedule] | None


def choose_products(
    profile: _core.Profile, options: dict[str, Any], schedule: ScheduleChoice, tally: Tally
) -> tuple[Products, Products]:
    """For tensors of up to 16 bits, and for wider ones. A multiword scheme is for the wider ones alone."""
    given = schedule if isinstance(schedule, Schedule) else Schedule()
    words = {name: options.get(name, getattr(given, name)) for name in _WORD_KEYWORDS}
    if words["multiword"] is None:
        both = Products(profile, options, schedule, tally)
        return both, both
    usual, _, _ = _core.scheme_facts(words["multiword"])
    named = {} if not usual or options.keys() & {"instruction", "unit", "model"} else {"in_format": usual}
    wide = Products(profile, named | options | words, schedule, tally)
    others = {name: x for name, x in options.items() if name not in _WORD_KEYWORDS + _FORMAT_KEYWORDS}
    if given.multiword:
        schedule = given.replace(multiword=None, words=0, word_products=0)
    return Products(profile, others, schedule, tally), wide


class Products:
    def __init__(
        self,
        profile: _core.Profile,
        options: dict[str, Any],
        schedule: ScheduleChoice,
        tally: Tally,
    ) -> None:
        self.profile, self.options, self.schedule, self.tally = profile, options, schedule, tally
        seed = options.get("seed", 0)
        self.seeds = seed if isinstance(seed, SeedStream) else SeedStream(seed)
        self.architecture = find_architecture(options["gpu"]) if "gpu" in options else None
        self.has_own_unit = not options.keys().isdisjoint(UnitOptions.__annotations__.keys() - {"gpu"})
        self.has_own_formats = not options.keys().isdisjoint({"in_format", "instruction", "unit", "model"})
        self.has_own_steps = not options.keys().isdisjoint(SCHEDULE_KEYWORDS)
        self.words = {name: options[name] for name in _WORD_KEYWORDS if name in options}
        self._predict = functools.lru_cache(maxsize=4096)(
            lambda call: adopt_prediction(profile.predict(call))
        )

    def own_unit(self, in_format: Format) -> Unit:
        """The one that the caller chose, for tensors in this format."""
        named = {} if self.has_own_formats else {"in_format": in_format}
        return choose_unit(self.options | named, (in_format, in_format, 0, False, None, 0))

    def doubt(self) -> str:
        """Why the steps of the multiword scheme are assumed, if they are."""
        if not self.words.get("multiword"):
            return ""
        _, source, measured = _core.scheme_facts(self.words["multiword"])
        return f"no result from a GPU tests these steps of {source}" if source and not measured else ""

    def run_groups(self, grouped: Grouped) -> Tensor | str:
        result = grouped.like.a.new_zeros(grouped.shape, dtype=grouped.like.out_dtype)
        for index, call in grouped.parts:
            if call.a.numel() > 0 and call.b.numel() > 0:
                if isinstance(part := self.run(call), str):
                    return part
                result[index] = part
        return result

    def run(self, call: Call) -> Tensor | str:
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
        self.tally.order(call, *(("assumed", doubt) if (doubt := self.doubt()) else (basis, note)))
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
        self.tally.coverage.backends[backend] += 1
        whole: Tensor = order._redo_regions(result, call.a, call.b, call.c, options | {"bias": call.bias})
        return whole

    def _is_stochastic(self, options: dict[str, Any]) -> bool:
        if not self.has_own_steps and not self.has_own_unit and self.schedule is None:
            return False
        if "stochastic" in choose_schedule({**options, "seed": 0}).options:
            return True
        return (
            not {"unit", "model"}.isdisjoint(options) and "stochastic" in choose_unit(options).fields.values()
        )
