"""The operators on lists of tensors that have formulas of their own: division, norms and the fused steps."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from tcnum.torch._steps import library
from tcnum.torch._steps.library import FORMATS, Value, f32, fma, is_dense, sqrt
from tcnum.torch._steps.outcomes import SAME, WRITTEN, Outcome, Readers
from tcnum.torch._steps.threads import block_sum, join_block, join_in_order, padded, thread_sums

_Tensors: TypeAlias = Sequence[Tensor]
_THREADS, _CHUNK = 512, 65536
_AS_FOR_ONE = "abs add addcdiv addcmul clamp_max clamp_min copy lerp maximum minimum mul neg sqrt sub zero"


def has_one_kernel(tensors: _Tensors) -> bool:
    """Otherwise PyTorch takes them one at a time."""
    return all(x.dtype == tensors[0].dtype and x.dtype in FORMATS and is_dense(x) for x in tensors)


def _are_aligned(*tensors: Tensor) -> bool:
    """Whether a thread loads four elements at once."""
    return bool((tensors[0].numel() | library.offset_of(*tensors)) % 4 == 0)


def _norm(x: Tensor, order: float) -> Tensor:
    """A block has a chunk, and a thread has four accumulators."""
    flat = x.as_strided((x.numel(),), (1,))
    chunks = padded(flat, _CHUNK if len(flat) > _CHUNK else 4 * _THREADS).view(-(-len(flat) // _CHUNK), -1)
    sums = (
        thread_sums(chunks.abs(), 4 * _THREADS)
        if order == 1
        else thread_sums(chunks, 4 * _THREADS, 1, chunks)
    )
    by_vectors, by_elements = sums.unflatten(-1, (_THREADS, 4)), sums.unflatten(-1, (4, _THREADS)).mT
    total = block_sum(join_block(join_in_order(by_vectors if _are_aligned(x) else by_elements)), _THREADS)
    return total if order == 1 else sqrt(total)


def _norms(tensors: _Tensors, order: float = 2, dtype: torch.dtype | None = None) -> Outcome:
    if order == math.inf:
        return SAME
    if dtype not in (None, *FORMATS):
        return None
    return [(_norm(x, order) if x.numel() else f32(0)).to(dtype or x.dtype) for x in tensors]


def _gradient(stored: Tensor, scale: Tensor | None, maximize: bool) -> Tensor:
    """The stored one is unscaled too."""
    gradient = stored.float()
    if scale is not None:
        stored.copy_(gradient := gradient / scale.reshape(()))
    return -gradient if maximize else gradient


def _places_in_fours(x: Tensor, is_aligned: bool) -> Tensor:
    """Each element's place among the four that a thread takes together.

    The compiler has unrolled that loop, and does not fuse the same products in each copy.
    """
    places = torch.arange(x.numel()).as_strided(x.shape, x.stride())
    return (places if is_aligned else places // _THREADS) % 4


def _adam(
    *lists: _Tensors,
    lr: Value,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
    is_decoupled: bool,
) -> Outcome:
    weights, gradients, means, squares, peaks, steps = lists
    if not has_one_kernel([*weights, *gradients, *means, *squares, *peaks]):
        return None
    if found_inf is not None and found_inf == 1:
        return WRITTEN
    rate = f32(lr).reshape(())
    for i, x in enumerate(weights):
        weight, gradient = x.float(), _gradient(gradients[i], grad_scale, maximize)
        if weight_decay != 0 and is_decoupled:
            weight = fma(weight, -(rate * weight_decay), weight)
        elif weight_decay != 0 and (amsgrad or grad_scale is not None):
            gradient = fma(weight, weight_decay, gradient)
        elif weight_decay != 0 and maximize:
            gradient = gradient + weight * weight_decay
        elif weight_decay != 0:
            is_first = _places_in_fours(x, _are_aligned(x, gradients[i], means[i], squares[i])) == 0
            rounded, fused = gradient + weight * weight_decay, fma(weight, weight_decay, gradient)
            gradient = torch.where(is_first, rounded, fused)
        square = gradient * gradient
        means[i].copy_(mean := fma(means[i], beta1, fma(gradient, -beta1, gradient)))
        squares[i].copy_(square := fma(squares[i], beta2, fma(square, -beta2, square)))
        if amsgrad:
            peaks[i].copy_(square := torch.where(peaks[i] < square, square, peaks[i]))
        first, second = (1 - library.power(beta, steps[i].reshape(())) for beta in (beta1, beta2))
        x.copy_(weight - mean.mul_(rate / first).div_(sqrt(square).div_(sqrt(second)).add_(eps)))
    return WRITTEN


def _sgd(
    weights: _Tensors,
    gradients: _Tensors,
    momenta: _Tensors,
    *,
    weight_decay: float,
    momentum: float,
    lr: Value,
    dampening: float,
    nesterov: bool,
    maximize: bool,
    is_first_step: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> Outcome:
    if not has_one_kernel([*weights, *gradients, *momenta]):
        return None
    if found_inf is not None and found_inf == 1:
        return WRITTEN
    rate, share = f32(lr).reshape(()), 1 - f32(dampening)
    only_negates = maximize and weight_decay == 0 and grad_scale is None
    for i, x in enumerate(weights):
        step = _gradient(gradients[i], grad_scale, maximize)
        if weight_decay != 0:
            step = fma(x, weight_decay, step)
        is_aligned = _are_aligned(x, gradients[i], *momenta[i : i + 1])
        if momenta:
            if is_first_step:
                kept = step
            elif is_aligned and only_negates:
                kept = fma(momenta[i], momentum, step * share)
            else:
                kept = fma(step, share, momenta[i].float() * momentum)
            momenta[i].copy_(kept)
            step = fma(kept, momentum, step) if nesterov else kept
        moved = fma(step, -rate, x)
        if is_aligned and grad_scale is not None and x.dtype == torch.float32:
            moved = torch.where(_places_in_fours(x, is_aligned) < 3, x - step * rate, moved)
        x.copy_(moved)
    return WRITTEN


def acts_on_each(name: str, args: Sequence[Any]) -> bool:
    """Whether a GPU gives what the operator for one tensor gives for each."""
    kind = name.partition("_foreach_")[2]
    if kind == "div":
        divisor = args[1][0] if isinstance(args[1], list | tuple) else args[1]
        return isinstance(divisor, Tensor) or not has_one_kernel(args[0])
    if kind == "norm":
        return not has_one_kernel(args[0]) or (*args, 2)[1] not in (1, 2, math.inf)
    return kind in _AS_FOR_ONE.split()


READERS: Readers = {
    "_foreach_norm": _norms,
    # Unlike one tensor, a list is not multiplied by a number's reciprocal.
    "_foreach_div": lambda *_arguments: SAME,
    **dict.fromkeys(
        ("_amp_foreach_non_finite_check_and_unscale", "_amp_update_scale"), lambda *_arguments: SAME
    ),
    "_fused_adam": functools.partial(_adam, is_decoupled=False),
    "_fused_adamw": functools.partial(_adam, is_decoupled=True),
    "_fused_sgd": _sgd,
}
