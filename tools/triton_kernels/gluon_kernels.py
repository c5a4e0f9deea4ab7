"""Kernels in Gluon, which states its own layouts, copies and barriers."""
# mypy: disable-error-code="no-untyped-def, untyped-decorator, no-untyped-call"

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

# Later versions of Triton renamed these.
copy_in = getattr(tma, "async_load", tma.async_copy_global_to_shared)
copy_out = getattr(tma, "async_store", tma.async_copy_shared_to_global)
STAGES = gl.constexpr(2)


@gluon.jit
def softmax(X, Y, length, BLOCK: gl.constexpr):
    j = gl.arange(0, BLOCK, layout=gl.BlockedLayout([2], [32], [4], [0]))
    x = gl.load(X + gl.program_id(0) * length + j, mask=j < length, other=-float("inf"))
    weights = gl.exp(x - gl.max(x, 0))
    gl.store(Y + gl.program_id(0) * length + j, weights / gl.sum(weights, 0), mask=j < length)


@gluon.jit
def produce(a, b, a_tiles, b_tiles, full, empty, steps):
    for step in range(steps):
        slot, k = step % STAGES, step * a.block_type.shape[1]
        mbarrier.wait(empty.index(slot), step // STAGES & 1 ^ 1)
        mbarrier.expect(full.index(slot), a.block_type.nbytes + b.block_type.nbytes)
        copy_in(a, [gl.program_id(0) * 64, k], full.index(slot), a_tiles.index(slot))
        copy_in(b, [k, gl.program_id(1) * 64], full.index(slot), b_tiles.index(slot))


@gluon.jit
def consume(d, a_tiles, b_tiles, full, empty, steps):
    acc = gl.zeros((64, 64), gl.float32, gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16]))
    for step in range(steps):
        slot = step % STAGES
        mbarrier.wait(full.index(slot), step // STAGES & 1)
        acc = hopper.warpgroup_mma(a_tiles.index(slot), b_tiles.index(slot), acc)
        mbarrier.arrive(empty.index(slot), count=1)
    tile = gl.allocate_shared_memory(d.dtype, d.block_type.shape, d.layout)
    tile.store(acc.to(d.dtype))
    hopper.fence_async_shared()
    copy_out(d, [gl.program_id(0) * 64, gl.program_id(1) * 64], tile)
    tma.store_wait(0)


@gluon.jit
def matmul(a, b, d, steps):
    """One warp copies tiles of 64 x 64, and four multiply them."""
    a_tiles = gl.allocate_shared_memory(a.dtype, [STAGES, 64, 64], a.layout)
    b_tiles = gl.allocate_shared_memory(b.dtype, [STAGES, 64, 64], b.layout)
    full = gl.allocate_shared_memory(gl.int64, [STAGES, 1], mbarrier.MBarrierLayout())
    empty = gl.allocate_shared_memory(gl.int64, [STAGES, 1], mbarrier.MBarrierLayout())
    for slot in gl.static_range(STAGES):
        mbarrier.init(full.index(slot), count=1)
        mbarrier.init(empty.index(slot), count=1)
    gl.warp_specialize(
        [
            (consume, (d, a_tiles, b_tiles, full, empty, steps)),
            (produce, (a, b, a_tiles, b_tiles, full, empty, steps)),
        ],
        [1],
        [24],
    )
