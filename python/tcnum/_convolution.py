"""Forward convolution."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from tcnum import _core
from tcnum._arguments import warn, whole
from tcnum._arrays import Array, View, first_foreign, is_tensor, strides_of, to_numpy
from tcnum._checking import CheckResult, adopt_check
from tcnum._core import Error
from tcnum._formats import Format, as_format, element_format
from tcnum._options import DesignOptions, ExecutionOptions, check_keywords, choose_execution, make_plan
from tcnum._places import HOST, Place, place_of
from tcnum._product import hashable
from tcnum._profiles import Basis, Settings, adopt_unit, choose_profile, settings_of
from tcnum._units import Unit

Sizes: TypeAlias = int | Sequence[int]

_ORDER_KEYWORDS = ("channel_tile", "paired_instructions", "skips_padding")
_KEYWORDS = {*DesignOptions.__annotations__, *ExecutionOptions.__annotations__, *_ORDER_KEYWORDS, "profile"}


@dataclasses.dataclass(frozen=True)
class ConvolutionOrder:
    """What a profile says of a call."""

    unit: Unit
    schedule: _core.ConvolutionSchedule
    basis: Basis
    note: str
    is_finite_only: bool

    @staticmethod
    def adopt(parts: tuple[Any, ...]) -> ConvolutionOrder:
        return ConvolutionOrder(adopt_unit(parts[0]), *parts[1:])


def _per_axis(name: str, given: Sizes, axes: int) -> list[int]:
    sizes = [whole(name, each) for each in (given if isinstance(given, Sequence | np.ndarray) else [given])]
    if len(sizes) not in (1, axes):
        raise Error(f"{name} is {given!r}; give one number, or one for each of the {axes} dimensions")
    return sizes * (axes // len(sizes))


def _padded_at_the_ends(x: Array, counts: list[int]) -> Array:
    """With this many zeros after each of the last axes."""
    shape = (*x.shape[: -len(counts)], *map(sum, zip(x.shape[-len(counts) :], counts, strict=True)))
    padded = x.new_zeros(shape) if is_tensor(x) else np.zeros_like(x, shape=shape)
    padded[tuple(map(slice, x.shape))] = x
    return padded


def _as_matrices(x: Array, axes: int, target: Format | None) -> View:
    """Its last `axes` as one, and a batch of one if it has none."""
    outer = (1, *x.shape[:-axes])[-2:]
    return x.reshape(*outer, math.prod(x.shape[-axes:])), element_format(x.dtype, target)


class Convolution:
    """Operands as the library views them.

    Attributes:
        shape: Of the result, as the caller gets it.
        model: The operand whose kind the result takes; None for NumPy's.
    """

    def __init__(
        self,
        given: tuple[Array, Array, Array | None],
        stride: Sizes,
        padding: Sizes | str,
        dilation: Sizes,
        groups: int,
        axes: int | None = None,
        *,
        targets: tuple[Format | None, Format | None] = (None, None),
        place: Place = HOST,
    ) -> None:
        self.model, self.place = first_foreign(*given), place
        self._arguments, self._targets = (given, stride, padding, dilation, groups, axes), targets
        x, w = map(place.adopt, given[:2])
        axes = axes or min(max(w.ndim - 2, 1), 3)
        if w.ndim != axes + 2 or x.ndim not in (axes + 1, axes + 2):
            needs = f"x needs {axes + 1} or {axes + 2} dimensions, and w needs {axes + 2}"
            raise Error(f"x is {tuple(x.shape)} and w is {tuple(w.shape)}, but {needs}")
        strides, dilations = _per_axis("stride", stride, axes), _per_axis("dilation", dilation, axes)
        if isinstance(padding, str):
            if padding not in ("valid", "same") or (padding == "same" and set(strides) != {1}):
                raise Error(f"padding is {padding!r}; give numbers, 'valid', or 'same' with a stride of 1")
            totals = [
                (padding == "same") * d * (size - 1) for d, size in zip(dilations, w.shape[2:], strict=True)
            ]
            padding = [total // 2 for total in totals]
            if any(total % 2 for total in totals):
                x = _padded_at_the_ends(x, [total % 2 for total in totals])
        self.geometry: dict[str, Any] = {
            "image": list(x.shape[-axes:]),
            "filter": list(w.shape[2:]),
            "stride": strides,
            "padding": _per_axis("padding", padding, axes),
            "dilation": dilations,
            "groups": whole("groups", groups),
        }
        self.x, self.w = _as_matrices(x, axes, targets[1]), _as_matrices(w, axes, targets[0])
        self.bias = None
        if given[2] is not None:
            bias = place.adopt(given[2])
            if bias.shape != w.shape[:1]:
                raise Error(f"bias is {tuple(bias.shape)}, but there are {len(w)} filters")
            self.bias = bias[None], element_format(bias.dtype)
        self.operands = _core.ConvolutionOperands(
            place.view(*self.x), place.view(*self.w), self.bias and place.view(*self.bias), **self.geometry
        )
        self.shape = (*x.shape[: -axes - 1], len(w), *self.operands.result_sizes())
        self.stack = (len(self.x[0]), len(w), math.prod(self.shape[-axes:]))

    def describe(self, in_format: Format, channels_last: bool | None = None) -> Settings:
        """The call, for a profile."""
        x = self.x[0]
        if channels_last is None:
            channels_last = strides_of(x)[1] == 1 and min(x.shape[1:]) > 1
        sizes = {"images": len(x), "channels": x.shape[1], "filters": self.stack[1]}
        traits = {"in_format": in_format, "bias": self.bias is not None, "channels_last": channels_last}
        return settings_of(sizes | traits | self.geometry)

    def run(
        self, unit: Unit, schedule: _core.ConvolutionSchedule, execution: _core.Execution
    ) -> tuple[Array, str]:
        """The result, and the name of the back end."""
        out = as_format(
            schedule.product.fields()["out_format"] or _core.apparent_formats(unit, schedule.product)[2]
        )
        place = self.place

        def work() -> tuple[Array, str]:
            y = place.empty(out, self.stack)
            backend = _core.convolve_into(
                place.view(y, out), unit, self.operands, schedule, place.execution(execution)
            )
            return place.export(y, out, self.shape, self.model), backend

        return place.run(
            work, lambda: Convolution(*self._arguments, targets=self._targets).run(unit, schedule, execution)
        )


def _prepare(
    given: tuple[Array, Array, Array | None],
    geometry: tuple[Any, ...],
    options: dict[str, Any],
    place: Place = HOST,
) -> tuple[Convolution, Unit, _core.ConvolutionSchedule]:
    check_keywords(options, _KEYWORDS)
    options = {name: value for name, value in options.items() if value is not None}
    if "profile" in options:
        return _follow_profile(Convolution(given, *geometry, place=place), options)
    order = {name: options.pop(name) for name in _ORDER_KEYWORDS if name in options}
    x, w = (getattr(each, "dtype", np.dtype(float)) for each in given[:2])
    plan = make_plan((w, x, *[None] * 5), math.prod(np.shape(given[1])[1:]), 0, **hashable(options))
    call = Convolution(given, *geometry, targets=(plan.unit.a_format, plan.unit.b_format), place=place)
    _, channels, taps = call.w[0].shape
    if "channel_tile" not in order and taps > 1 and channels > 1 and "gpu" in options:
        warn("channel_tile was not given, so all channels are one tile; cuDNN's kernels mostly take 32 or 64")
    if plan.may_warn and call.stack[1] > 0:
        shapes = ((call.stack[1], channels * taps), (channels * taps, 1), *[None] * 4, call.bias and (1, 1))
        formats = (*plan.formats[:6], call.bias and call.bias[1])
        outlines = tuple((s and (1, list(s), [0, 0]), f) for s, f in zip(shapes, formats, strict=True))
        # Padding lengthens k, and the bias may be the addend.
        plan.warn(outlines, ("convolution", shapes), uses=("addend",))
    return call, plan.unit, _core.ConvolutionSchedule(plan.schedule._native, settings_of(order))


def _follow_profile(
    call: Convolution, options: dict[str, Any]
) -> tuple[Convolution, Unit, _core.ConvolutionSchedule]:
    if others := options.keys() - {"profile", "gpu", "in_format", *ExecutionOptions.__annotations__}:
        raise Error(f"profile gives the unit and the order, so leave out {', '.join(sorted(others))}")
    in_format = as_format(options.get("in_format", call.x[1]))
    profile = choose_profile(options["profile"], options.get("gpu"))
    order = ConvolutionOrder.adopt(profile.predict_convolution(call.describe(in_format)))
    if order.basis == "assumed":
        warn(f"the order is assumed, because {order.note}")
    return call, order.unit, order.schedule


def _convolve(given: tuple[Array, Array, Array | None], geometry: tuple[Any, ...], options: Any) -> Array:
    call, unit, schedule = _prepare(given, geometry, options, place_of(given, options.get("backend")))
    return call.run(unit, schedule, choose_execution(options))[0]


def conv1d(
    x: Array,
    w: Array,
    bias: Array | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    **options: Any,
) -> Array:
    """`conv2d`, for images of one dimension."""
    return _convolve((x, w, bias), (stride, padding, dilation, groups, 1), options)


def conv2d(
    x: Array,
    w: Array,
    bias: Array | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    **options: Any,
) -> Array:
    """PyTorch's ``conv2d``, bit for bit as a kernel computes it on a matrix unit.

    Each output is one product. Its k runs over tiles of channels, then over the filter's rows and columns,
    and last over the channels of the tile. As with `matmul`, the result is in the accumulator's format unless
    `out_format` is given.

    Args:
        x: [images,] channels, height, width, with any strides.
        w: Filters, the channels of a group, height, width.
        bias: One value for each filter.

    Keyword Args:
        gpu: With the other keywords of `matmul` that choose a unit, a schedule or a back end.
        channel_tile: The channels of a tile; 0 means all those of a group.
        paired_instructions: Two instructions share each run of twice their k, and take its eighths in turn.
        skips_padding: Taps on the padding are left out, and not multiplied by zero.
        profile: In place of all those, a file that `tcnum.torch.record` wrote. The result is then in the
            operands' format, as PyTorch's is.

    Warns:
        OptionWarning: The order rests on an assumption, or a keyword has no effect.

    Example:
        >>> x, w = np.ones((1, 64, 5, 5), np.float16), np.ones((8, 64, 3, 3), np.float16)
        >>> tcnum.conv2d(x, w, padding=1, gpu="H100", channel_tile=32).shape
        (1, 8, 5, 5)
    """
    return _convolve((x, w, bias), (stride, padding, dilation, groups, 2), options)


def conv3d(
    x: Array,
    w: Array,
    bias: Array | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    **options: Any,
) -> Array:
    """`conv2d`, for images of three dimensions."""
    return _convolve((x, w, bias), (stride, padding, dilation, groups, 3), options)


def check_convolution(
    actual: Array,
    x: Array,
    w: Array,
    bias: Array | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    **options: Any,
) -> CheckResult:
    """Judge `actual` against the convolution of the other arguments, as `check` judges a product."""
    call, unit, schedule = _prepare((x, w, bias), (stride, padding, dilation, groups, None), options)
    result = to_numpy(actual)
    if result.shape != call.shape:
        raise Error(f"the result given has the shape {result.shape}, but the convolution has {call.shape}")
    view = result.reshape(call.stack), element_format(result.dtype)
    report = _core.check_convolution(view, unit, call.operands, schedule, choose_execution(options))
    return adopt_check(report, call.stack, call.shape)
