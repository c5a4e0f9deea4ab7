"""A product's request, resolved for the types of its operands."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from tcnum import _core
from tcnum._base.arguments import SeedStream, split_factors, warn
from tcnum._base.arrays import Array, Operands, View, is_complex
from tcnum._base.batches import Batch
from tcnum._base.formats import Format, as_format, element_format, own_format
from tcnum._base.places import HOST, Place, word_views
from tcnum._base.requests import Options, check_keywords, make_request
from tcnum._base.units import Unit
from tcnum._core import Error


class Outline(NamedTuple):
    """What a request needs to know of the operands."""

    dtypes: tuple[Any, ...]
    """Of a, b, c, a_index, a_scale, b_scale and bias."""
    k: int = 0
    scale_columns: int = 0
    has_several_scales: bool = False
    call: _core.LibraryCall | None = None


class Plan(NamedTuple):
    resolved: _core.Product
    formats: tuple[Format | None, ...]
    """What the elements of each operand mean."""
    out: Format
    is_unseeded: bool


plain_outline = functools.lru_cache(maxsize=64)(Outline)
_NO_CALL = _core.LibraryCall(0, 0, 0, {})


def plan_for(request: _core.Request, outline: Outline, codes: bool = False) -> Plan:
    a, b, _, a_index, a_scale, _, _ = map(own_format, outline.dtypes)
    traits = _core.OperandTraits(
        a, b, outline.k, a_index is not None, a_scale, outline.scale_columns, outline.has_several_scales
    )
    made = request.resolve(traits, outline.call or _NO_CALL)
    targets = (made.a, made.b, made.accumulator, None, made.scale_format, made.scale_format, None)
    formats = tuple(
        None if dtype is None else element_format(dtype, as_format(target) if target else None, codes)
        for dtype, target in zip(outline.dtypes, targets, strict=True)
    )
    return Plan(made, formats, as_format(made.out), made.is_unseeded)


def resolve_afresh(outline: Outline, purpose: str, /, **options: Any) -> Plan:
    check_keywords(options, Options.__annotations__)
    return plan_for(make_request(options, purpose), outline, bool(options.get("codes")))


# Resolving takes many times as long as multiplying a small tile.
_make_plan = functools.lru_cache(maxsize=512, typed=True)(resolve_afresh)


def make_plan(outline: Outline, purpose: str, options: Any) -> Plan:
    plan = _make_plan(outline, purpose, **options)
    return plan._replace(resolved=plan.resolved.with_seed(_core.fresh_seed())) if plan.is_unseeded else plan


_VOLATILE = frozenset({"alpha", "beta", "in_format", "model", "seed", "split_k_at"})


def hashable(options: Any) -> Any:
    """The keywords as keys of a cache: equal only if they mean the same, now and later."""
    if _VOLATILE.isdisjoint(options):
        return options
    options = split_factors(options)
    for name in ("alpha", "beta"):
        if options.get(name) is not None:
            options[name] = repr(float(options[name]))  # As numbers, 0.0 and -0.0 are equal.
    if isinstance(options.get("seed"), SeedStream):
        options["seed"] = next(options["seed"])
    for name in ("in_format", "split_k_at"):
        if isinstance(options.get(name), list):
            options[name] = tuple(options[name])
    if not isinstance(options.get("model"), Unit | None):
        options["model"] = Unit.load(options["model"])  # The file may have changed.
    return options


class Product(Batch):
    """The arguments of `matmul`, ready for the library."""

    def __init__(self, given: Sequence[Array | None], place: Place = HOST) -> None:
        super().__init__(given, place.adopt)
        self.place = place

    def outline(self, with_sizes: bool = False) -> Outline:
        """Sizes are left out where they cannot decide the unit, so that more calls share a plan."""
        dtypes = tuple([None if x is None else x.dtype for x in self.arrays])
        b, a_scale, b_scale = self.arrays[1], self.arrays[4], self.arrays[5]
        if not with_sizes and a_scale is None:
            return plain_outline(dtypes)
        has_several = any(x is not None and max(x.shape, default=0) > 1 for x in (a_scale, b_scale))
        return Outline(dtypes, b.shape[-2], 0 if a_scale is None else a_scale.shape[-1], has_several)

    def resolve(self, options: Any, purpose: str = "compute") -> Plan:
        """`options` are `hashable`."""
        outline = self.outline("baseline" in options or "profile" in options)
        if options.get("profile") is None:
            return make_plan(outline, purpose, options)
        # The file may have changed, so nothing is remembered.
        call = _core.call_of(tuple(word_views(self.place, self.arrays)))
        return resolve_afresh(outline._replace(call=call), purpose, **options)

    def views(self, formats: Sequence[Format | None]) -> Operands:
        if self.place is HOST:
            return tuple(zip(self.arrays, formats, strict=True))
        return tuple(map(self.place.view, self.arrays, formats))

    def settle(self, plan: Plan) -> Plan:
        """With what the operands' values decide."""
        if plan.resolved.is_settled or self.place is not HOST:
            return plan
        return plan._replace(resolved=plan.resolved.settle(self.views(plan.formats)))


class HostProduct(Product):
    """A product that is analysed. Making one gives the caller its notes.

    Attributes:
        actual: The result that is judged, if there is one.
    """

    def __init__(
        self,
        given: Sequence[Array | None],
        options: Any,
        purpose: str = "compute",
        actual: Array | None = None,
    ) -> None:
        super().__init__(given)
        plan = self.settle(self.resolve(hashable(options), purpose))
        self.resolved, self.execution, self.operands = (
            plan.resolved.in_one_order(),
            plan.resolved.execution,
            self.views(plan.formats),
        )
        if self.resolved.regions:
            raise Error(
                "this call's order depends on the output's tile; tcnum.predict gives each region's schedule"
            )
        self.arguments = self.resolved.unit, self.operands, self.resolved.schedule
        if is_complex(actual):
            raise Error("the result given is complex, but the operands are real")
        if actual is not None:
            self.resolved.require_seed()
            array = self.stack_result(actual)
            self.actual: View = array, element_format(array.dtype, plan.out, bool(options.get("codes")))
        warn(*self.resolved.find_notes(self.operands, None if actual is None else self.actual[1]))
