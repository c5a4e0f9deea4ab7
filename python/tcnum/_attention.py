"""Forward attention, as a fused kernel computes it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from tcnum import _core
from tcnum._arguments import warn, whole
from tcnum._arrays import Array, View, broadcast_to, first_foreign, stacked, strides_of, to_numpy
from tcnum._checking import CheckResult, adopt_check
from tcnum._core import Error
from tcnum._formats import Format, FormatLike, as_format, element_format, is_untyped
from tcnum._options import ExecutionOptions, UnitOptions, check_keywords, choose_execution, choose_unit
from tcnum._places import HOST, Place, place_of
from tcnum._profiles import Basis, ProfileLike, Settings, adopt_unit, choose_profile, settings_of
from tcnum._units import Unit

Kernel: TypeAlias = Literal["cudnn", "flash", "efficient", "flash3"]

_SCHEDULE_KEYWORDS = _core.AttentionSchedule().fields().keys()
_KEYWORDS = {*UnitOptions.__annotations__, *ExecutionOptions.__annotations__, *_SCHEDULE_KEYWORDS}


@dataclass(frozen=True, repr=False)
class AttentionPrediction:
    """The kernel of a call, for ``attention(q, k, v, unit=order.unit, **order.schedule)``.

    Attributes:
        schedule: The kernel's steps, as keywords of `attention`.
        basis: As in a `Prediction`.
        note: Why it is assumed, if it is.
        is_fused: If false, no kernel takes the call, and PyTorch makes it of products and a softmax. The rest
            is then what the nearest kernel would do.
    """

    unit: Unit
    kernel: Kernel
    schedule: Mapping[str, Any]
    basis: Basis
    note: str
    is_fused: bool
    _order: str = field(compare=False)
    _native: _core.AttentionSchedule = field(compare=False)

    def __str__(self) -> str:
        return f"{self.basis}: {self._order}" + f"\n  because {self.note}" * bool(self.note)

    def __repr__(self) -> str:
        return f"<tcnum.AttentionPrediction {self}>"


def adopt_attention(parts: tuple[Any, ...]) -> AttentionPrediction:
    unit, kernel, schedule, basis, note, is_fused, order = parts
    return AttentionPrediction(
        adopt_unit(unit), kernel, schedule.fields(), basis, note, is_fused, order, schedule
    )


def predict_attention(
    queries: int,
    keys: int,
    head: int,
    gpu: str | None = None,
    in_format: FormatLike = "bf16",
    *,
    profile: ProfileLike = None,
    **call: Any,
) -> AttentionPrediction:
    """Which kernel PyTorch's ``scaled_dot_product_attention`` runs on the GPU, and its steps.

    Args:
        head: The number of columns of Q and K.
        gpu: By default the profile's, or else ``"H100"``.
        **call: Any of `batch`, `heads`, `kv_heads`, `value_head`, `causal`, `mask` (whether there is a mask
            tensor), and `kernels`, which lists those that may run, as in ``"flash,efficient"``.
    """
    chosen = choose_profile(profile, "H100" if not (gpu or profile) else gpu)
    sizes = {"queries": queries, "keys": keys, "head": head, "in_format": in_format}
    return adopt_attention(chosen.predict_attention(settings_of(sizes | call)))


class Computed(NamedTuple):
    """`varying` counts the values that the card does not always give alike, and `note` says so."""

    o: Array
    lse: Array | None
    backend: str
    varying: int
    note: str


class Attention:
    """Operands as batches of heads.

    Attributes:
        shape: Of the result, as the caller gets it.
        model: The operand whose kind the result takes; None for NumPy's.
    """

    def __init__(
        self,
        given: tuple[Array, Array, Array, Array | None],
        target: Format | None,
        causal: bool,
        scale: float | None,
        query_offset: int = 0,
        place: Place = HOST,
    ) -> None:
        self.model, self.place = first_foreign(*given), place
        self._arguments = given, target, causal, scale, query_offset
        q, k, v = map(place.adopt, given[:3])
        shapes = f"q is {tuple(q.shape)}, k is {tuple(k.shape)} and v is {tuple(v.shape)}"
        if min(q.ndim, k.ndim, v.ndim) < 2:
            raise Error(f"{shapes}; each needs a length and a head")
        try:
            shared = np.broadcast_shapes(k.shape[:-2], v.shape[:-2])
            # Fewer heads of K are grouped, and not broadcast.
            groups = (*shared[:-1], 1) if shared and q.ndim > 2 and q.shape[-3] > 1 else shared
            heads = np.broadcast_shapes(q.shape[:-2], groups)
        except ValueError:
            raise Error(f"the batch dimensions do not broadcast together: {shapes}") from None
        self.shape = (*heads, q.shape[-2], v.shape[-1])
        self.batch = math.prod(heads[:-1])
        shared = heads[:-1] + (shared[-1:] or (1,))
        if heads and shared[-1] > 0 and heads[-1] % shared[-1] != 0:
            raise Error(f"k has {shared[-1]} heads, which must divide the {heads[-1]} of q")
        self.q, self.k, self.v = (
            _heads(x, sizes, target) for x, sizes in ((q, heads), (k, shared), (v, shared))
        )
        self.mask = None if given[3] is None else _mask_heads(place.adopt(given[3]), heads)
        scale = None if scale is None else float(scale)
        offset = whole("query_offset", query_offset)
        q, k, v = (place.view(*each) for each in (self.q, self.k, self.v))
        mask = self.mask and place.view(*self.mask)
        self.operands = _core.AttentionOperands(q, k, v, mask, bool(causal), offset, scale)
        self.operands.check_shapes()

    def describe(self, in_format: Format, kernels: str | None, splits: int | None = None) -> Settings:
        """The call, for a profile. One without queries is described as if it had one."""
        heads = max(len(self.q[0]) // max(self.batch, 1), 1)
        sizes = {
            "batch": max(self.batch, 1),
            "heads": heads,
            "kv_heads": max(len(self.k[0]) // max(self.batch, 1), 1),
            "queries": max(self.shape[-2], 1),
            "keys": self.k[0].shape[1],
            "head": self.k[0].shape[2],
            "value_head": self.shape[-1],
        }
        return settings_of(
            sizes | self.operands.traits() | {"in_format": in_format, "kernels": kernels, "splits": splits}
        )

    def run(
        self,
        unit: Unit,
        schedule: _core.AttentionSchedule,
        out: Format,
        execution: _core.Execution,
        with_lse: bool = False,
    ) -> Computed:
        place, single = self.place, as_format("f32")

        def work() -> Computed:
            o = place.empty(out, (len(self.q[0]), *self.shape[-2:]))
            lses = [place.empty(single, (*o.shape[:2], 1))] if with_lse else []
            wanted = [place.view(lse, single) for lse in lses]
            report = _core.attention_into(
                place.view(o, out), wanted, unit, self.operands, schedule, place.execution(execution)
            )
            lse = place.export(lses[0], single, self.shape[:-1], self.model) if with_lse else None
            return Computed(place.export(o, out, self.shape, self.model), lse, *report)

        return place.run(
            work, lambda: Attention(*self._arguments).run(unit, schedule, out, execution, with_lse)
        )


def _heads(x: Array, heads: tuple[int, ...], target: Format | None) -> View:
    repeated = x if x.shape[:-2] == heads else broadcast_to(x, (*heads, *x.shape[-2:]))
    return stacked(repeated), element_format(x.dtype, target)


def _mask_heads(mask: Array, heads: tuple[int, ...]) -> View:
    """The library repeats a mask over consecutive heads, so only other repetitions are spelled out."""
    sizes = (1,) * (len(heads) + 2 - mask.ndim) + tuple(mask.shape)
    if len(sizes) > len(heads) + 2 or any(own not in (1, n) for own, n in zip(sizes, heads, strict=False)):
        raise Error(f"attn_mask is {tuple(mask.shape)}, which does not broadcast to the heads {heads}")
    mask = mask.reshape(sizes)
    mask = mask[tuple(slice(None if stride else 1) for stride in strides_of(mask))]
    varied = max((axis + 1 for axis, size in enumerate(mask.shape[:-2]) if size != 1), default=0)
    return _heads(mask, (*heads[:varied], *mask.shape[varied:-2]), None)


def _prepare(
    given: tuple[Array, Array, Array, Array | None],
    is_causal: bool,
    scale: float | None,
    options: dict[str, Any],
    place: Place = HOST,
) -> tuple[Attention, Unit, _core.AttentionSchedule]:
    check_keywords(options, {*_KEYWORDS, "kernel", "profile", "query_offset"})
    gpu, profile, kernel = options.get("gpu"), options.get("profile"), options.get("kernel")
    chosen = choose_profile(profile, gpu)
    named = {name for name in UnitOptions.__annotations__ if options.get(name) not in (None, False)}
    dtype = getattr(given[0], "dtype", np.dtype(float))
    own = None if is_untyped(dtype) else as_format(dtype)
    in_format = as_format(options["in_format"]) if "in_format" in named else own
    unit = None
    if not (gpu or profile) or named - {"gpu", "in_format"} or in_format == as_format("tf32"):
        unit = choose_unit(options, (own, own, 0, False, None, 0))
        in_format = unit.a_format
    elif in_format is None or (in_format.itemsize == 8 and "in_format" not in named):
        raise Error("give in_format, such as 'bf16', to say what the kernel multiplies")

    call = Attention(given, in_format, is_causal, scale, options.get("query_offset", 0), place)
    order = adopt_attention(chosen.predict_attention(call.describe(in_format, kernel, options.get("splits"))))
    changes = {name: options[name] for name in _SCHEDULE_KEYWORDS & options.keys() - {"splits"}}
    # A caller who names the kernel or the unit has made the assumption, but may not know of a refusal.
    if order.basis == "assumed" and not changes and unit is None and not (kernel and order.is_fused):
        warn(f"the kernel, {order.kernel}, is assumed, because {order.note}")
    return call, order.unit if unit is None else unit, order._native.changed(settings_of(changes))


def usual_output(unit: Unit) -> Format:
    return as_format("f32") if unit.a_format.name == "tf32" else unit.a_format


def attention(
    q: Array,
    k: Array,
    v: Array,
    attn_mask: Array | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    return_lse: bool = False,
    out_format: FormatLike | None = None,
    **options: Any,
) -> Array:
    """``softmax(scale * q @ k.T + attn_mask) @ v``, bit for bit as a fused kernel computes it.

    Arrays are [..., length, head], as in PyTorch, with any strides; two dimensions are one head. If `k` and
    `v` have fewer heads than `q`, each serves that many consecutive ones.

    Args:
        attn_mask: Truth values for the keys that take part, or floats to add to the scores.
        is_causal: Query i sees the keys up to i, or up to i + `query_offset` if that is given.
        scale: By default 1 / sqrt(head).
        return_lse: Also return each query's log-sum-exp, in f32.
        out_format: By default the operands'.

    Keyword Args:
        gpu: With the other keywords of `matmul` that choose a unit or a back end.
        kernel: ``"cudnn"``, ``"flash"``, ``"efficient"`` or ``"flash3"``; by default, PyTorch's choice.
        splits: Of the keys. By default it follows from the call's sizes, so give it to compute a part alone.
            Every other key of `AttentionPrediction.schedule` changes the kernel likewise.
        profile: A file that `tcnum.torch.record` wrote.

    Warns:
        OptionWarning: PyTorch's choice rests on an assumption, or its kernel's own bits vary.

    Example:
        >>> q = np.ones((2, 4, 64), np.float16)
        >>> tcnum.attention(q, q, q, gpu="H100", is_causal=True).shape
        (2, 4, 64)
    """
    given = q, k, v, attn_mask
    call, unit, schedule = _prepare(given, is_causal, scale, options, place_of(given, options.get("backend")))
    out = usual_output(unit) if out_format is None else as_format(out_format)
    made = call.run(unit, schedule, out, choose_execution(options), bool(return_lse))
    if made.varying and not options.get("kernel") and "slices_in_any_order" not in options:
        warn(made.note)
    return (made.o, made.lse) if return_lse else made.o


def check_attention(
    actual: Array,
    q: Array,
    k: Array,
    v: Array,
    attn_mask: Array | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    **options: Any,
) -> CheckResult:
    """Judge `actual` against `attention` of the other arguments, as `check` judges a product."""
    call, unit, schedule = _prepare((q, k, v, attn_mask), is_causal, scale, options)
    result = to_numpy(actual)
    if result.shape != call.shape:
        raise Error(f"the result given has the shape {result.shape}, but the attention has {call.shape}")
    view = stacked(result), element_format(result.dtype, usual_output(unit))
    report = _core.check_attention(view, unit, call.operands, schedule, choose_execution(options))
    return adopt_check(report, view[0].shape, call.shape)
