"""Dropout and backward passes, in the styles of Triton's tutorials."""
# mypy: disable-error-code="no-untyped-def, untyped-decorator, no-untyped-call"

import triton
import triton.language as tl


@triton.jit
def dropout(X, Y, Noise, length, p, seed, BLOCK: tl.constexpr):
    j = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(X + j, mask=j < length)
    tl.store(Y + j, tl.where(tl.rand(seed, j) > p, x / (1 - p), 0.0), mask=j < length)
    tl.store(Noise + j, tl.randn(seed + 1, j), mask=j < length)


@triton.jit
def layer_norm_gradient(
    X, Weight, Given, DX, DWeight, Locks, length, GROUPS: tl.constexpr, BLOCK: tl.constexpr
):
    """Rows add to their group's sum under a lock. With two rows to a group, the order does not show."""
    row, j = tl.program_id(0), tl.arange(0, BLOCK)
    inside = j < length
    x = tl.load(X + row * length + j, mask=inside, other=0).to(tl.float32)
    given = tl.load(Given + row * length + j, mask=inside, other=0).to(tl.float32)
    centred = tl.where(inside, x - tl.sum(x, 0) / length, 0.0)
    factor = 1 / tl.sqrt(tl.sum(centred * centred, 0) / length + 1e-5)
    normal, weighted = centred * factor, tl.load(Weight + j, mask=inside, other=0) * given
    correction = normal * (tl.sum(normal * weighted, 0) / length) + tl.sum(weighted, 0) / length
    tl.store(DX + row * length + j, (weighted - correction) * factor, mask=inside)
    share, group = (given * normal).to(tl.float16).to(tl.float32), row % GROUPS
    while tl.atomic_cas(Locks + group, 0, 1) == 1:
        pass
    sums = DWeight + group * length + j
    tl.store(sums, tl.load(sums, mask=inside) + share, mask=inside)
    tl.debug_barrier()
    tl.atomic_xchg(Locks + group, 0)


@triton.jit
def attention_gradient(
    Q, K, V, Given, Lse, Delta, DK, DV, scale, length, HEAD: tl.constexpr, TILE: tl.constexpr
):
    """Of the keys and the values, under a causal mask."""
    first, d = tl.program_id(0) * TILE, tl.arange(0, HEAD)
    j = first + tl.arange(0, TILE)
    own = j[:, None] * HEAD + d[None, :]
    k, v = tl.load(K + own), tl.load(V + own)
    dk, dv = tl.zeros((TILE, HEAD), tl.float32), tl.zeros((TILE, HEAD), tl.float32)
    for start in range(first, length, 32):
        i = start + tl.arange(0, 32)
        q, given = (
            tl.load(Q + i[None, :] * HEAD + d[:, None]),
            tl.load(Given + i[:, None] * HEAD + d[None, :]),
        )
        p = tl.exp2(tl.dot(k, q) * scale - tl.load(Lse + i)[None, :])
        p = tl.where(i[None, :] >= j[:, None], p, 0.0)
        dv += tl.dot(p.to(k.dtype), given)
        ds = p * (tl.dot(v, tl.trans(given)) - tl.load(Delta + i)[None, :])
        dk += tl.dot(ds.to(k.dtype), tl.trans(q))
    tl.store(DK + own, dk * scale)
    tl.store(DV + own, dv)
