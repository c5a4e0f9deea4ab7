"""Kernels that copy through descriptors, keep a block for many tiles, or give warps roles of their own."""
# mypy: disable-error-code="no-untyped-def, untyped-decorator, no-untyped-call"

import triton
import triton.language as tl


@triton.jit
def by_pointers(A, B, D, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    across, k = tl.cdiv(N, BN), tl.arange(0, BK)
    for tile in tl.range(tl.program_id(0), tl.cdiv(M, BM) * across, tl.num_programs(0), flatten=True):
        i, j = tile // across * BM + tl.arange(0, BM), tile % across * BN + tl.arange(0, BN)
        acc = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(K, BK)):
            run = step * BK + k
            a = tl.load(A + (i % M)[:, None] * K + run[None, :], mask=run[None, :] < K, other=0.0)
            b = tl.load(B + (j % N)[None, :] * K + run[:, None], mask=run[:, None] < K, other=0.0)
            acc = tl.dot(a, b, acc)
        tl.store(D + i[:, None] * N + j[None, :], acc, mask=(i[:, None] < M) & (j[None, :] < N))


@triton.jit
def by_descriptors(a, b, d, M, N, K, FLATTEN: tl.constexpr, ROLES: tl.constexpr):
    BM: tl.constexpr = a.block_shape[0]
    BN: tl.constexpr = b.block_shape[0]
    BK: tl.constexpr = a.block_shape[1]
    across = tl.cdiv(N, BN)
    tiles = tl.cdiv(M, BM) * across
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=FLATTEN, warp_specialize=ROLES):
        i, j = tile // across * BM, tile % across * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for step in range(tl.cdiv(K, BK)):
            acc = tl.dot(a.load([i, step * BK]), b.load([j, step * BK]).T, acc)
        d.store([i, j], acc.to(d.dtype))


@triton.jit
def by_own_descriptors(
    A,
    B,
    D,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    FLATTEN: tl.constexpr,
    ROLES: tl.constexpr,
):
    a = tl.make_tensor_descriptor(A, [M, K], [K, 1], [BM, BK])
    b = tl.make_tensor_descriptor(B, [N, K], [K, 1], [BN, BK])
    d = tl.make_tensor_descriptor(D, [M, N], [N, 1], [BM, BN])
    by_descriptors(a, b, d, M, N, K, FLATTEN, ROLES)


@triton.jit
def attention(Q, K, V, Out, scale, length, BM: tl.constexpr, BN: tl.constexpr, ROLES: tl.constexpr):
    queries = tl.make_tensor_descriptor(Q, [length, 64], [64, 1], [BM, 64])
    keys = tl.make_tensor_descriptor(K, [length, 64], [64, 1], [BN, 64])
    values = tl.make_tensor_descriptor(V, [length, 64], [64, 1], [BN, 64])
    out = tl.make_tensor_descriptor(Out, [length, 64], [64, 1], [BM, 64])
    q = queries.load([tl.program_id(0) * BM, 0])
    top, total = tl.full([BM], -float("inf"), tl.float32), tl.zeros([BM], tl.float32)
    acc = tl.zeros([BM, 64], tl.float32)
    for start in tl.range(0, length, BN, warp_specialize=ROLES):
        scores = tl.dot(q, keys.load([start, 0]).T)
        new = tl.maximum(top, tl.max(scores, 1) * scale)
        weights, shrink = tl.exp2(scores * scale - new[:, None]), tl.exp2(top - new)
        acc = tl.dot(weights.to(q.dtype), values.load([start, 0]), acc * shrink[:, None])
        top, total = new, total * shrink + tl.sum(weights, 1)
    out.store([tl.program_id(0) * BM, 0], (acc / total[:, None]).to(out.dtype))
