"""Which unit a vendor's library gives a call, and in which order it sums."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from tcnum import _core
from tcnum._arguments import whole
from tcnum._arrays import Array
from tcnum._core import Error
from tcnum._formats import FormatLike, as_format
from tcnum._matmul import matmul
from tcnum._schedules import Schedule, adopt_schedule
from tcnum._units import Instruction, Unit, format_pair

Basis: TypeAlias = Literal["recorded", "inferred", "assumed"]
ProfileLike: TypeAlias = str | os.PathLike[str] | None
Settings: TypeAlias = tuple[tuple[str, str], ...]


class Region(NamedTuple):
    """Outputs that have a schedule of their own, as some tiles do under stream-K."""

    rows: slice
    columns: slice
    schedule: Schedule

    def _part_of(self, x: Array | None) -> Array | None:
        """What it reads of a C or a bias, in which a side of 1 repeats."""
        if x is None:
            return None
        parts = zip((self.columns, self.rows), reversed(x.shape), strict=False)
        return x[(..., *reversed([part if size > 1 else slice(None) for part, size in parts]))]


@dataclass(frozen=True, repr=False)
class Prediction:
    """A unit and a schedule, for ``matmul(a, b, unit=order.unit, schedule=order.schedule)``.

    Attributes:
        unit: An `Instruction`, or a chain of fused multiply-adds for a kernel on the GPU's ordinary cores.
        schedule: Of every output outside `regions`. It has the call's alpha, beta and output format.
        basis: ``"recorded"`` if this call was measured on the card, ``"inferred"`` if calls like it were, and
            otherwise ``"assumed"``.
        note: Why it is assumed, if it is.
        regions: A shipped profile gives none.
    """

    unit: Unit
    schedule: Schedule
    basis: Basis
    note: str = ""
    regions: tuple[Region, ...] = ()
    _text: str = field(default="", compare=False)

    def matmul(self, a: Array, b: Array, c: Array | None = None, **options: Any) -> Array:
        """`tcnum.matmul` as predicted, regions and all, also for the first rows and columns alone."""
        return self._redo_regions(
            matmul(a, b, c, unit=self.unit, schedule=self.schedule, **options), a, b, c, options
        )

    def _redo_regions(self, d: Array, a: Array, b: Array, c: Array | None, options: dict[str, Any]) -> Array:
        if self.regions and any(options.get(name) is not None for name in ("a_scale", "b_scale", "a_index")):
            raise Error("a prediction with regions takes no scales and no indices")
        for region in self.regions:
            rows, columns, schedule = region
            if rows.start < d.shape[-2] and columns.start < d.shape[-1]:
                own = {
                    **options,
                    "unit": self.unit,
                    "schedule": schedule,
                    "bias": region._part_of(options.get("bias")),
                }
                d[..., rows, columns] = matmul(a[..., rows, :], b[..., columns], region._part_of(c), **own)
        return d

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<tcnum.Prediction {self._text}>"


def adopt_unit(described: Any) -> Unit:
    return Instruction(*described) if isinstance(described, tuple) else Unit(described)


def adopt_prediction(parts: tuple[Any, ...]) -> Prediction:
    unit, schedule, basis, note, regions, text = parts
    return Prediction(
        adopt_unit(unit),
        adopt_schedule(schedule),
        basis,
        note,
        tuple(Region(slice(i, i + m), slice(j, j + n), adopt_schedule(own)) for i, m, j, n, own in regions),
        text,
    )


def choose_profile(profile: ProfileLike, gpu: str | None) -> _core.Profile:
    return _core.Profile.choose("" if profile is None else os.fspath(profile), gpu or "")


def settings_of(fields: Mapping[str, Any]) -> Settings:
    """Keywords as the library's tables of fields read them."""

    def text(name: str, value: Any) -> str:
        if name.endswith(("_format", "unit_scale")):
            return str(as_format(value))
        if name in ("scalar", "eps"):
            return repr(float(value))
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)

    return tuple((name, text(name, value)) for name, value in fields.items() if value is not None)


def library_call(m: int, n: int, k: int, in_format: FormatLike, **fields: Any) -> _core.LibraryCall:
    fields["in_format"], fields["b_format"] = format_pair(in_format)
    return _core.LibraryCall(whole("m", m), whole("n", n), whole("k", k), settings_of(fields))


def predict(
    m: int,
    n: int,
    k: int,
    gpu: str | None = None,
    in_format: FormatLike = "bf16",
    layout: str = "NT",
    bias: bool = False,
    *,
    profile: ProfileLike = None,
    **call: Any,
) -> Prediction:
    """How the GPU's library, called through PyTorch, computes an M x K by K x N product. It needs no GPU.

    Args:
        gpu: By default the profile's, or else ``"H100"``.
        in_format: The operands' format, or a pair. ``"tf32"`` is f32 where the library may use tf32.
        layout: How A and then B are stored: N by rows, and T by columns. A linear layer is ``"NT"``.
        bias: Whether one is added, with a value for each column.
        profile: A file that `tcnum.torch.record` wrote. By default, the shipped profile of the GPU.
        **call: The other options of ``tcnum predict``, such as `out_format` or `fast_accumulation`.

    Example:
        >>> order = tcnum.predict(16, 4096, 14336, gpu="H100", in_format="bf16")
        >>> order.basis
        'recorded'
    """
    chosen = choose_profile(profile, "H100" if not (gpu or profile) else gpu)
    return adopt_prediction(
        chosen.predict(library_call(m, n, k, in_format, layout=layout, bias=bias, **call))
    )


def profile_json(provenance: Sequence[Any], habits: str, **tables: list[str]) -> str:
    """A profile's file. Raises an Error unless the library can read it."""
    header = dict(zip(("gpu", "card", "multiprocessors", "library"), provenance, strict=True))
    text = json.dumps({"tcnum_version": 1, **header, "habits": habits, **tables}, indent=1) + "\n"
    _core.Profile.from_json(text)
    return text
