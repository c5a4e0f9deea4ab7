"""A dispatch mode that sees every product, also those inside other operators."""

from __future__ import annotations

import functools
import operator
from typing import Any

import torch
from torch import Tensor
from torch._C import DispatchKey
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tcnum._torch_calls import is_product

# Each has a kernel of its own, which calls the product operators.
_CALL_PRODUCTS = {"_euclidean_dist", "_trilinear", "linalg_matrix_exp"}
_BELOW_PYTHON = torch._C._dispatch_keyset_full_after(DispatchKey.Python)


@functools.cache
def _is_composite(func: Any) -> bool:
    """Autograd breaks such an operator up, but in inference mode it arrives whole."""
    has = func.has_kernel_for_dispatch_key
    own_kernels = (DispatchKey.CPU, DispatchKey.CUDA, DispatchKey.CompositeExplicitAutograd)
    is_known = torch._C._dispatch_has_kernel(func.name())
    return is_known and has(DispatchKey.CompositeImplicitAutograd) and not any(map(has, own_kernels))


class ProductMode(TorchDispatchMode):
    supports_higher_order_operators = True
    products = 0

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """`cond` compiles itself. If that were refused here, it would stay broken after the block."""
        return bool(getattr(torch._higher_order_ops.utils, "_in_hop_compile", bool)())

    def on_product(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def on_native(self, name: str, func: Any, is_opaque: bool) -> None:
        """`is_opaque` unless a product was seen inside it."""

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if isinstance(func, torch._ops.HigherOrderOperator):
            self.on_native(func.name(), None, True)
            return func(*args, **kwargs)
        is_plain = all(each is Tensor for each in types)
        if is_product(func):
            self.products += 1
            # A subclass, such as DTensor, first makes plain tensors of its own.
            return self.on_product(func, args, kwargs) if is_plain else NotImplemented

        name, before = func.overloadpacket.__name__, self.products
        is_open = is_plain and (func.namespace not in ("aten", "prim") or name in _CALL_PRODUCTS)
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)] if is_open else []
        if _is_composite(func) and not any(isinstance(x, Tensor) and x.is_nested for x in args):
            with self:
                return func._op_dk(DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if tensors:
            # Straight to the operator's kernel, with this mode still in place.
            keys = functools.reduce(operator.or_, map(torch._C._dispatch_keys, tensors))
            with self:
                result = func.redispatch(keys & _BELOW_PYTHON, *args, **kwargs)
        else:
            result = func(*args, **kwargs)
        self.on_native(name, func, self.products == before)
        return result
