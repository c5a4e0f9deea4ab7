"""Searches for telling inputs, and ready-made experiments."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, KeysView, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tcnum import _core
from tcnum._base import html
from tcnum._base.arguments import checked_seed, warn, whole
from tcnum._base.arrays import Array, values_of, view_in
from tcnum._base.batches import Batch, gather
from tcnum._base.formats import typed
from tcnum._base.reports import JsonReport, Report
from tcnum._base.requests import ExecutionOptions, choose_execution, make_request
from tcnum._base.schedules import SCHEDULE_KEYWORDS, Schedule
from tcnum._base.units import Instruction, Unit
from tcnum._core import Error


@dataclass(frozen=True)
class Design:
    """A unit, what a kernel does around it, and a name for tables."""

    unit: Unit
    schedule: Schedule = field(default_factory=Schedule)
    name: str = ""


def _native(design: Design | Unit) -> tuple[Unit, _core.Schedule, str]:
    if isinstance(design, Unit):
        design = Design(design)
    if not isinstance(design, Design):
        raise Error(f"{design!r} is no design; give a tcnum.Design, a Unit, or what find_instruction returns")
    unit = design.unit
    return unit, design.schedule._native, design.name or (str(unit) if isinstance(unit, Instruction) else "")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Difference(Report):
    """A row `a`, a column `b` and an addend `c` for which two designs give `first` and `second`."""

    a: Array
    b: Array
    c: Array
    first: Array
    second: Array


def find_difference(
    first: Design | Unit, second: Design | Unit, *, k: int = 0, trials: int = 20000, seed: int = 0
) -> Difference | None:
    """An input on which two designs differ, shrunk until no term can be dropped. None proves nothing.

    Args:
        k: The longest input to try; 0 means enough to reach every part of the schedules.
    """
    found = _core.find_difference(
        _native(first), _native(second), whole("k", k), whole("trials", trials), checked_seed(seed)
    )
    if found is None:
        return None
    a, b, c, one, other = (values_of(matrix)[0] for matrix in found[1])
    return Difference(text=found[0], a=a, b=b, c=c, first=one, second=other)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class WorstCase(Report):
    """A row `a`, a column `b` and an addend `c`, with their `error` and the a-priori `bound` on it."""

    a: Array
    b: Array
    c: Array
    error: float
    bound: float


def find_worst_case(design: Design | Unit, *, k: int = 0, trials: int = 20000, seed: int = 0) -> WorstCase:
    """Climb toward the input of length `k` whose error comes nearest to its bound."""
    text, matrices, error, bound = _core.find_worst_case(
        _native(design), whole("k", k), whole("trials", trials), checked_seed(seed)
    )
    a, b, c = (values_of(matrix)[0] for matrix in matrices)
    return WorstCase(text=text, a=a, b=b, c=c, error=error, bound=bound)


class StudyOption(NamedTuple):
    name: str
    default: str
    help: str


class Study(NamedTuple):
    """What `study` can run.

    With `takes_operands`, the caller's operands may stand in for random ones. With `takes_matrix`, the
    caller's linear system may.
    """

    name: str
    summary: str
    options: list[StudyOption]
    takes_operands: bool
    takes_matrix: bool


def studies() -> list[Study]:
    """The ready-made experiments."""
    return [
        Study(name, summary, [StudyOption(*each) for each in options], takes_operands, takes_matrix)
        for name, summary, options, takes_operands, takes_matrix in _core.studies()
    ]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Table(JsonReport):
    """The outcome of `study`: ``table["name"]`` is a column, and ``pandas.DataFrame(dict(table))`` works.

    Attributes:
        study: The study's name.
        columns: NumPy arrays of one length, with NaN where there is no figure.
        csv: The same as text, with every digit.
        parameters: The columns that say which case a row is. The others are its measures.
        statistics: Of several trials. ``table["normwise"]`` holds the first, such as the median, and
            ``table["normwise.min"]`` and so on hold the rest.
        notes: What `matmul` would warn of, for each case. `study` warns of them too.
    """

    study: str
    title: str
    columns: dict[str, Any]
    csv: str
    parameters: list[str] = field(default_factory=list)
    statistics: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def keys(self) -> KeysView[str]:
        return self.columns.keys()

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    def _repr_html_(self) -> str:
        rows = zip(*self.columns.values(), strict=True)
        return html.heading(self.title) + html.table(list(self.columns), rows)


def study(
    name: str,
    /,
    a: Array | None = None,
    b: Array | None = None,
    c: Array | None = None,
    *,
    actual: Array | None = None,
    designs: Sequence[Design | Unit] = (),
    schedule: Schedule | None = None,
    preset: str | None = None,
    **options: Any,
) -> Table:
    """Run a ready-made experiment. The same arguments give the same table.

    Args:
        name: One of `studies`, which also lists each one's options.
        a: With `b` and `c`, operands to study in place of random ones. For ``"refinement"``: the matrix of
            ``a @ x = b``, dense or sparse, with or without `b`.
        actual: For ``"error"``: a result for those operands from elsewhere.
        designs: Units of your own, to study after those that the option `gpu` names.
        schedule: Or `preset`: for the units that `gpu` names.
        **options: The study's, where any iterable makes a list; fields of the schedule; and the back end.
    """
    about = next((each for each in studies() if each.name == name.lower()), None)
    if about is None:
        raise Error(f"unknown study {name!r}; use {', '.join(each.name for each in studies())}")
    operands = result = matrix = right_side = None
    if about.takes_matrix:
        if c is not None or actual is not None:
            raise Error(f"the study {name} takes a matrix a and a right side b, and no c or actual")
        matrix, right_side = (None if x is None else view_in(x) for x in (a, b))
    elif a is not None and b is not None:
        batch = Batch(gather(a, b, c, options))
        operands = batch.operands_for()
        result = None if actual is None else view_in(batch.stack_result(actual))
    elif any(x is not None for x in (a, b, c, actual)):
        raise Error("give a and b together, and c or actual only with them")
    own_options = {option.name for option in about.options}
    changes = {key: options.pop(key) for key in SCHEDULE_KEYWORDS.intersection(options) - own_options}
    texts = {
        {"in_format": "in", "acc_format": "acc"}.get(key, key): _option_text(value)
        for key, value in options.items()
        if value is not None and key not in ExecutionOptions.__annotations__
    }
    own = [_native(design) for design in designs]
    order = make_request({"schedule": schedule, "preset": preset, **changes})
    fields = _core.run_study(
        name, texts, own, operands, result, matrix, right_side, order, choose_execution(options)
    )
    fields["columns"] = {key: np.array(values) for key, values in fields["columns"].items()}
    warn(*fields["notes"])
    return Table(study=name, **fields)


def _option_text(value: object) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(_option_text, value))
    return str(typed({"": value})[""])
