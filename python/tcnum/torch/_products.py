"""The products of `tcnum.torch.emulate`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import torch
from torch import Tensor

from tcnum import _core
from tcnum._base.arguments import SeedStream, warn
from tcnum._base.coverage import Tally
from tcnum._base.formats import as_format
from tcnum._base.plans import Outline, Plan, Product, plan_for
from tcnum._base.schedules import SCHEDULE_KEYWORDS, Schedule, adopt_schedule
from tcnum._ops.matmul import multiply
from tcnum._ops.operations import apply
from tcnum.torch._calls import Call, Grouped
from tcnum.torch._library import describe, has_unaligned_batches, may_use_tf32
from tcnum.torch._settings import Subject, unmeasured_settings

ScheduleChoice: TypeAlias = Callable[[Call], Schedule] | None

_UNALIGNED_BATCHES = "no call was sampled whose batches are less aligned than their rows"


def count_order(
    tally: Tally, call: object, subject: Subject, made: Any, doubt: str, prediction: Any = None
) -> None:
    """With all that it assumes. `made` is a resolved request, whose order a `prediction` replaces. A `doubt`
    makes any order an assumed one. An order that leaves out products draws a warning."""
    order = made if prediction is None else prediction
    basis, note = ("assumed", doubt) if doubt else (order.basis, order.note)
    unmeasured = [] if basis == "given" else unmeasured_settings(subject)
    settings = [f"{each}, which was not measured" for each in unmeasured]
    reasons = [*settings, note] if basis == "assumed" else settings
    if reasons:
        basis, note = "assumed", reasons.pop(0)
    tally.order(call, basis, note)
    tally.assume(*reasons, *map(str, made.notes_on_row))
    for each in made.notes:
        if each.field == "drop_last":
            warn(each)


def _addend_alone(call: Call) -> Tensor | None:
    """With K = 0, PyTorch only scales the addend. addmm first rounds beta to that format."""
    addend = call.bias if call.c is None else call.c
    if addend is None or call.beta == 0 or call.a_scale is not None:
        return None
    wide = torch.promote_types(addend.dtype, torch.float32)
    beta = torch.tensor(call.beta, dtype=addend.dtype if call.a.ndim == 2 else wide)
    result = addend.new_empty((*call.a.shape[:-1], call.b.shape[-1]), dtype=call.out_dtype)
    return result.copy_(addend.to(wide) * beta.to(wide))


def _keeps_zeros(call: Call) -> bool:
    """With K = 1, cuBLAS only multiplies a batch of rows or of columns. So a zero keeps its sign."""
    (*batches, m, k), n = call.a.shape, call.b.shape[-1]
    is_plain = call.c is None and call.alpha == 1 and call.a.is_floating_point()
    return is_plain and k == 1 and min(m, n) == 1 and math.prod(batches) > 1


class Products:
    def __init__(
        self, request: _core.Request, options: dict[str, Any], choose: ScheduleChoice, tally: Tally
    ) -> None:
        self.request, self.profile, self.choose, self.tally = request, request.profile(), choose, tally
        self.backend = options.get("backend")
        has_own_steps = not (SCHEDULE_KEYWORDS - {"seed"}).isdisjoint(options)
        self.with_notes = has_own_steps or request.has_own_unit(as_format("f16"))
        is_cublas = self.profile.provenance.library.startswith("cuBLAS")
        self.follows_cublas = is_cublas and not self.with_notes and choose is None
        seed = options.get("seed", 0)
        self.seeds = seed if isinstance(seed, SeedStream) else SeedStream(seed)
        self.missing_seed = 0 if "seed" in options else _core.fresh_seed()
        self._obstacle = functools.lru_cache(maxsize=4096)(request.library_obstacle)
        self._resolve = functools.lru_cache(maxsize=4096)(self._resolve_afresh)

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
        if call.a.shape[-1] == 0 and (scaled := _addend_alone(call)) is not None:
            return scaled
        described = describe(call)
        if obstacle := self._obstacle(described):
            return obstacle + ("; allow TF32, or pass in_format" if may_use_tf32(call) else "")
        operands = (call.a, call.b, call.c, None, call.a_scale, call.b_scale, call.bias)
        counted: list[_core.Note] = []
        plan_of = functools.partial(self._plan, call, described, counted)
        result, backend, notes = multiply(operands, self.backend, plan_of, self.with_notes)
        # The first notes are the assumptions, which the coverage has.
        warn(*notes[len(counted) :])
        self.tally.coverage.backends[backend] += 1
        if self.follows_cublas and _keeps_zeros(call):
            result = torch.where(result == 0, (call.a * call.b).to(result.dtype), result)
        return self._activate(call, result) if call.activation else result

    def _activate(self, call: Call, result: Tensor) -> Tensor:
        if call.activation == "relu":
            return result.masked_fill_(~(result > 0), 0)
        if call.out_dtype != torch.float32:
            self.tally.assume("cuBLASLt's GELU is taken to be that of its kernels in f32")
        y: Tensor = apply("cublas.gelu", result, out_format=call.out_dtype)
        return y

    def _resolve_afresh(self, outline: Outline, schedule: Schedule | None) -> Plan:
        return plan_for(
            self.request if schedule is None else self.request.with_preset(schedule._native), outline
        )

    def _plan(
        self, call: Call, described: _core.LibraryCall, counted: list[_core.Note], product: Product
    ) -> Plan:
        outline = product.outline(self.request.depends_on_sizes)._replace(call=described)
        plan, seed = self._resolve(outline, None), None
        if self.choose is not None:
            call.schedule = adopt_schedule(self.profile.habits_for(described, plan.resolved.unit))
            if (chosen := self.choose(call)) is not call.schedule:
                plan, seed = self._resolve(outline, chosen), chosen.seed
        plan = product.settle(plan)
        if call.activation == "gelu":
            plan = plan._replace(resolved=plan.resolved.with_f32_result(), out=as_format("f32"))
        made = plan.resolved
        if made.mantissa_bits != 0:
            self.tally.mantissa_bits(made.mantissa_bits, made.schedule.fields()["multiword"] is not None)
        is_unlike = made.basis == "inferred" and described.k > 1 and has_unaligned_batches(call)
        count_order(self.tally, call, "product", made, _UNALIGNED_BATCHES if is_unlike else "")
        counted += made.notes
        if not made.is_stochastic:
            return plan
        if seed is None:
            seed = self.missing_seed if plan.is_unseeded else made.schedule.fields()["seed"]
        return plan._replace(resolved=made.with_seed(next(self.seeds) ^ seed))
