"""Run a PyTorch model's matrix products as another GPU would."""

from __future__ import annotations

import functools
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from tcnum import _core, _html
from tcnum._arguments import SeedStream
from tcnum._formats import as_format
from tcnum._matmul import multiply
from tcnum._options import DesignOptions, ExecutionOptions, check_keywords, choose_schedule, choose_unit
from tcnum._schedules import Schedule, adopt_schedule
from tcnum._torch_calls import READERS, Call
from tcnum._units import find_architecture

__all__ = ["Call", "Coverage", "NativeProductWarning", "emulate"]

# Autograd breaks these into the products that are emulated, but in inference mode they arrive whole.
_COMPOSITES = {
    "bilinear",
    "chain_matmul",
    "einsum",
    "inner",
    "linalg_matmul",
    "linalg_multi_dot",
    "linear",
    "matmul",
    "scaled_dot_product_attention",
    "tensordot",
}

_HAS_PRODUCTS = re.compile(
    r"attention|transformer|conv(olution|\dd|_)|rnn|lstm|gru|linear($|_)|matmul|mm(_|$)"
)


class NativeProductWarning(UserWarning):
    """An operation that multiplies matrices ran natively, so its bits are not the emulated GPU's."""


@dataclass
class Coverage:
    """What ran where. It fills in as the block runs.

    Attributes:
        emulated: The number of calls of each operation that went through the emulator.
        native: The same for those that PyTorch ran itself. Views, which compute nothing, are left out.
        missed: Those of `native` that multiply matrices, each with the reason.
        backends: The number of products that each of the emulator's back ends computed.
    """

    emulated: Counter[str] = field(default_factory=Counter)
    native: Counter[str] = field(default_factory=Counter)
    missed: dict[str, str] = field(default_factory=dict)
    backends: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        def listed(counts: Counter[str]) -> str:
            return ", ".join(f"{name} ({count})" for name, count in counts.most_common()) or "nothing"

        lines = [f"emulated: {listed(self.emulated)}", f"native: {listed(self.native)}"]
        return "\n".join(lines + [f"not emulated: {name}, as {why}" for name, why in self.missed.items()])

    def _repr_html_(self) -> str:
        rows = [(name, count, "emulated", "") for name, count in self.emulated.most_common()]
        rows += [
            (name, count, "native", self.missed.get(name, "")) for name, count in self.native.most_common()
        ]
        return _html.table(["operation", "calls", "ran", "note"], rows)


@contextmanager
def emulate(
    gpu: str | None = None, *, schedule: Schedule | Callable[[Call], Schedule] | None = None, **options: Any
) -> Iterator[Coverage]:
    """Send matrix products through the emulator, forward and backward, for the length of a ``with`` block.

    It covers mm, addmm, bmm, baddbmm, _int_mm and _scaled_mm, and what is built on them: linear, matmul and
    einsum. Everything else runs natively and is counted. Like autocast, it applies to the calling thread.

    Args:
        gpu: The GPU to emulate. Each product takes its instruction for the tensors' format. f32 tensors go
            through tf32 only if PyTorch is set to allow that.
        schedule: By default cuBLAS's, with K not split. A function of the `Call` can choose for each
            product, starting from ``call.schedule``.
        **options: Any keyword of `tcnum.matmul` for the unit, the schedule or the back end. With `in_format`,
            `instruction`, `unit` or `model`, all floating-point tensors are rounded to that unit's formats.

    Yields:
        The `Coverage` of the block.

    Example:
        >>> with tcnum.torch.emulate(gpu="A100") as coverage:
        ...     model(x).sum().backward()
        >>> print(coverage)
    """
    known = {*DesignOptions.__annotations__, *ExecutionOptions.__annotations__}
    check_keywords(options, known - {"alpha", "beta", "out_format"})
    options = {name: value for name, value in {"gpu": gpu, **options}.items() if value is not None}
    if gpu is not None:
        find_architecture(gpu)
    elif "baseline" not in options:
        choose_unit(options)
    if "preset" in options:
        schedule = choose_schedule({"schedule": schedule, "preset": options.pop("preset")})
    mode = _Emulation(options, schedule)
    with mode:
        yield mode.coverage
    if mode.coverage.missed:
        reasons = "; ".join(f"{name}, as {why}" for name, why in mode.coverage.missed.items())
        warnings.warn(f"matrix products ran natively: {reasons}", NativeProductWarning, stacklevel=3)


class _Emulation(TorchDispatchMode):
    def __init__(
        self, options: dict[str, Any], schedule: Schedule | Callable[[Call], Schedule] | None
    ) -> None:
        super().__init__()
        self.options = options
        self.schedule = schedule
        self.coverage = Coverage()
        seed = options.get("seed", 0)
        self.seeds = seed if isinstance(seed, SeedStream) else SeedStream(seed)
        self.vendor = find_architecture(options["gpu"]).vendor if "gpu" in options else "NVIDIA"

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        name = func.overloadpacket.__name__
        if name in _COMPOSITES:
            with self:
                result = func.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result

        why = "it is one fused or specialised kernel" if _HAS_PRODUCTS.search(name) else None
        if func.namespace == "aten" and (read := READERS.get(name.removesuffix("_"))):
            if any(each is not Tensor for each in types):
                return NotImplemented  # A subclass, such as DTensor, first makes plain tensors of its own.
            call = read(name, self.vendor, *args, **{key: x for key, x in kwargs.items() if key != "out"})
            outcome = call if isinstance(call, str) else self._run(call)
            if isinstance(outcome, Tensor):
                self.coverage.emulated[name] += 1
                return _deliver(outcome, args[0] if name.endswith("_") else None, kwargs.get("out"))
            why = outcome

        result = func(*args, **kwargs)
        if why is not None:
            self.coverage.missed.setdefault(name, why)
        if not func.is_view and name != "_unsafe_view":
            self.coverage.native[name] += 1
        return result

    def _run(self, call: Call) -> Tensor | str:
        """The result, or why the emulated GPU would not use its matrix units."""
        options = dict(self.options)
        gpu = options.get("gpu", "")
        is_open = {"in_format", "instruction", "unit", "model"}.isdisjoint(options)
        if not is_open and call.a.dtype == torch.int8:
            return "the unit chosen is for floating-point tensors"
        if is_open and call.a.dtype in (torch.float32, torch.float64):
            options["in_format"] = _core.library_format(gpu, as_format(call.a.dtype), _allows_tf32())
            if options["in_format"] is None:
                advice = "; allow TF32, or pass in_format" if call.a.dtype == torch.float32 else ""
                return f"the {gpu} multiplies {as_format(call.a.dtype)} on its ordinary cores{advice}"

        call.schedule = _library_schedule(
            gpu, call.a.dtype, call.c is not None, call.beta, call.fast_accumulation
        )
        chosen = self.schedule(call) if callable(self.schedule) else self.schedule
        options["schedule"] = call.schedule if chosen is None else chosen
        options |= {"alpha": call.alpha, "beta": call.beta, "out_format": call.out_dtype}
        if call.out_dtype.itemsize == 1:
            options.setdefault("out_overflow", "saturate")
        if self._is_stochastic(options):
            options["seed"] = next(self.seeds) ^ options["schedule"].seed
        result: Tensor
        result, backend = multiply(
            (call.a, call.b, call.c, None, call.a_scale, call.b_scale, call.bias), options
        )
        self.coverage.backends[backend] += 1
        return result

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


def _allows_tf32() -> bool:
    matmul = torch.backends.cuda.matmul
    return bool(matmul.fp32_precision == "tf32" if hasattr(matmul, "fp32_precision") else matmul.allow_tf32)


@functools.cache
def _library_schedule(gpu: str, dtype: torch.dtype, has_c: bool, beta: float, fast: bool) -> Schedule:
    format = as_format("e2m1" if "float4" in str(dtype) else dtype)
    return adopt_schedule(_core.library_schedule(gpu, format, has_c, beta, fast))
