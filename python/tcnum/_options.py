"""The keywords that choose a unit, a schedule and a back end, and what they come to."""

from __future__ import annotations

import difflib
import functools
import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypedDict

from tcnum import _core
from tcnum._arguments import gpu_or_chip, small, warn
from tcnum._arrays import Array, Operands, Traits
from tcnum._core import Error
from tcnum._formats import Format, FormatLike, as_format, element_format, is_untyped
from tcnum._schedules import SCHEDULE_KEYWORDS, Schedule, ScheduleFields
from tcnum._units import Unit, format_pair

Backend: TypeAlias = Literal["auto", "reference", "simd", "cuda"]


class UnitOptions(TypedDict, total=False):
    gpu: str | None
    chip: str | None
    instruction: str | None
    reading: str | None
    in_format: FormatLike | None
    acc_format: FormatLike | None
    sparse: bool
    baseline: Literal["fma", "exact"] | None
    unit: Unit | None
    model: Unit | str | os.PathLike[str] | None


class ScheduleOptions(ScheduleFields, total=False):
    schedule: Schedule | None
    preset: str | None


class ExecutionOptions(TypedDict, total=False):
    backend: Backend
    threads: int
    simd_target: str


class OperandOptions(TypedDict, total=False):
    a_index: Array | None
    a_scale: Array | None
    b_scale: Array | None
    bias: Array | None


class DesignOptions(UnitOptions, ScheduleOptions, total=False):
    """The keywords that change bits."""


class Options(DesignOptions, ExecutionOptions, OperandOptions, total=False):
    """The keywords of `matmul`, which describes them."""


def check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            advice = f"did you mean {close[0]!r}?" if close else f"use {', '.join(sorted(known))}"
            raise TypeError(f"unexpected keyword argument {name!r}; {advice}")


def choose_schedule(options: Mapping[str, Any]) -> Schedule:
    schedule, preset = options.get("schedule"), options.get("preset")
    if schedule is None:
        schedule = Schedule() if preset is None else Schedule.preset(preset)
    elif preset is not None:
        raise Error("give schedule or preset, not both")
    elif not isinstance(schedule, Schedule):
        raise Error(f"schedule is {schedule!r}; give a tcnum.Schedule, or a preset's name as preset")
    changes = {name: value for name, value in options.items() if name in SCHEDULE_KEYWORDS}
    # An epilogue that is named, even the default one, is where C is meant to go.
    if changes.get("epilogue") == "fused-alpha" and schedule.addend == "auto":
        changes.setdefault("addend", "epilogue")
    return schedule.replace(**changes) if changes else schedule


def choose_execution(options: Mapping[str, Any]) -> _core.Execution:
    threads = small("threads", options.get("threads") or 0)
    if threads < 0:
        raise Error(f"threads is {threads}; it must be positive, or 0 for every core")
    return _core.Execution(options.get("backend") or "auto", threads, options.get("simd_target") or "")


def _is_set(value: object) -> bool:
    return value is not None and value is not False


def choose_unit(options: Mapping[str, Any], traits: Traits | None = None) -> Unit:
    given = [name for name in UnitOptions.__annotations__ if _is_set(options.get(name))]
    own = next((name for name in ("unit", "model") if name in given), None)
    if own is not None:
        if len(given) > 1:
            raise Error(
                f"{' and '.join(given)} were given, but {own} says it all; Unit.replace changes a unit"
            )
        unit = options[own]
        if own == "model" and not isinstance(unit, Unit):
            return Unit.load(unit)
        if not isinstance(unit, Unit):
            raise Error(f"unit is {unit!r}; give a tcnum.Unit, or name a gpu or an instruction")
        return unit
    if not {"gpu", "chip", "baseline"}.intersection(given):
        raise Error("no unit was chosen; give a gpu such as gpu='H100', a unit or a baseline")

    texts = {name: "" if name == "sparse" else str(options[name]) for name in given}
    if "chip" in texts:
        texts["gpu"] = gpu_or_chip(texts.get("gpu"), texts.pop("chip"))
    for name in {"in_format", "acc_format"}.intersection(given):
        texts[name] = ",".join(str(format) for format in format_pair(options[name]) if format is not None)
    if scheme := options.get("multiword") or getattr(options.get("schedule"), "multiword", None):
        texts["multiword"] = str(scheme)  # A published scheme names its format.
    return Unit(_core.choose_unit(list(texts.items()), traits or (None, None, 0, False, None, 0)))


def choose_design(options: Mapping[str, Any], k: int) -> tuple[Unit, Schedule]:
    """For a call that has no operands."""
    check_keywords(options, DesignOptions.__annotations__)
    return choose_unit(options, (None, None, k, False, None, 0)), choose_schedule(options)


@dataclass(frozen=True)
class Plan:
    """All that follows from the operands' types and the keywords, but not from the data."""

    unit: Unit
    schedule: Schedule
    execution: _core.Execution
    formats: tuple[Format | None, ...]
    """Of a, b, c, a_index, a_scale, b_scale and bias."""
    out: Format
    may_warn: bool
    lacks_seed: bool
    _warnings: dict[Any, list[tuple[str, str]]] = field(default_factory=dict)

    def warn(
        self, operands: Operands, shapes: Any, uses: Collection[str] = (), out: _core.Format | None = None
    ) -> None:
        """Tell the caller of each keyword that has no effect, but for those that the call itself `uses`."""
        if shapes not in self._warnings:
            if len(self._warnings) > 256:
                self._warnings.clear()
            schedule = self.schedule
            storing = schedule if out is None else schedule.replace(out_format=out)
            found = _core.find_warnings(self.unit, operands, storing._native, self.execution, schedule._base)
            if self.lacks_seed:
                advice = "so every call draws the same random numbers; in a loop, give a tcnum.SeedStream"
                found.append(("seed", f"seed was not given, {advice}"))
            self._warnings[shapes] = found
        for name, text in self._warnings.get(shapes, ()):
            if name not in uses:
                warn(text)


# Working out a plan takes many times as long as multiplying a small tile.
@functools.lru_cache(maxsize=512, typed=True)
def make_plan(dtypes: tuple[Any, ...], k: int, scale_columns: int, /, **options: Any) -> Plan:
    check_keywords(options, Options.__annotations__)
    a, b, _, a_index, a_scale, _, _ = (
        None if dtype is None or is_untyped(dtype) else as_format(dtype) for dtype in dtypes
    )
    unit = choose_unit(options, (a, b, k, a_index is not None, a_scale, scale_columns))
    schedule = choose_schedule(options)
    scales = unit.scale_format
    a, b, accumulator = map(as_format, _core.apparent_formats(unit, schedule._native))
    targets = (a, b, accumulator, None, scales, scales, None)
    formats = tuple(
        None if dtype is None else element_format(dtype, target)
        for dtype, target in zip(dtypes, targets, strict=True)
    )
    lacks_seed = "seed" not in options and schedule.seed == 0 and _core.is_stochastic(unit, schedule._native)
    is_plain = schedule.options == schedule._base.options() and dtypes[4] is dtypes[5] is None
    may_warn = lacks_seed or not is_plain or "backend" in options
    out = schedule.out_format or accumulator
    return Plan(unit, schedule, choose_execution(options), formats, out, may_warn, lacks_seed)
