// Kernels for Hopper that use each asynchronous instruction. They compute on integers, or only copy.
#include <cooperative_groups.h>

#include <cuda/barrier>

#include "job.hpp"

using namespace tcnum::test;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

struct alignas(64) Map {
  char bytes[128];
};

#define KERNEL(name) \
  extern "C" __global__ void name(const __grid_constant__ Map map, u32* memory, const Job job)
#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

constexpr u32 result_words = result_bytes / 4;

__device__ u32 shared(const void* pointer) { return static_cast<u32>(__cvta_generic_to_shared(pointer)); }

__device__ u32 in_block(const void* pointer, u32 rank) {
  u32 address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared(pointer)), "r"(rank));
  return address;
}

__device__ void init(u64* barrier, u32 count) {
  PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(shared(barrier)), "r"(count));
}
__device__ void arrive(u64* barrier) { PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(shared(barrier))); }
__device__ void expect(u64* barrier, u32 bytes) {
  PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(shared(barrier)), "r"(bytes));
}
__device__ u32 test(u64* barrier, u32 parity) {
  u32 has_ended;
  asm volatile("{.reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
               : "=r"(has_ended)
               : "r"(shared(barrier)), "r"(parity)
               : "memory");
  return has_ended;
}
__device__ void wait(u64* barrier, u32 parity) {
  PTX("{.reg .pred p; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%0], %1; @!p bra "
      "again;}",
      "r"(shared(barrier)), "r"(parity));
}
__device__ void fence() { asm volatile("fence.proxy.async;" ::: "memory"); }
__device__ void finish_stores() {
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}
__device__ void meet_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

__device__ void bulk_load(void* to, const void* from, u32 bytes, u64* barrier) {
  PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];",
      "r"(shared(to)), "l"(from), "r"(bytes), "r"(shared(barrier)));
}
__device__ void bulk_store(void* to, const void* from, u32 bytes) {
  PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;", "l"(to), "r"(shared(from)), "r"(bytes));
}

#define BY_RANK_CASE(rank, name, modifiers, before, coordinates, after)                          \
  case rank:                                                                                     \
    PTX(name "." #rank "d." modifiers " " before "[%2, {" coordinates "}]" after ";", "r"(box),  \
        "r"(shared(barrier)), "l"(map), "r"(job.start[0]), "r"(job.start[1]), "r"(job.start[2]), \
        "r"(job.start[3]), "r"(job.start[4]));                                                   \
    break;
#define BY_RANK(name, modifiers, before, after)                           \
  switch (job.form) {                                                     \
    BY_RANK_CASE(1, name, modifiers, before, "%3", after)                 \
    BY_RANK_CASE(2, name, modifiers, before, "%3, %4", after)             \
    BY_RANK_CASE(3, name, modifiers, before, "%3, %4, %5", after)         \
    BY_RANK_CASE(4, name, modifiers, before, "%3, %4, %5, %6", after)     \
    BY_RANK_CASE(5, name, modifiers, before, "%3, %4, %5, %6, %7", after) \
  }
#define REDUCE(op) \
  BY_RANK("cp.reduce.async.bulk.tensor", "global.shared::cta." op ".tile.bulk_group", "", ", [%0]")

/// The results' part of the memory goes to shared memory, where `action` works on it, and back.
template <class Action>
__device__ void on_results(u32* memory, Action action) {
  __shared__ alignas(1024) u32 results[result_words];
  __shared__ u64 barriers[2];
  init(&barriers[0], 1);
  init(&barriers[1], 1);
  fence();
  expect(&barriers[0], result_bytes);
  bulk_load(results, memory, result_bytes, &barriers[0]);
  wait(&barriers[0], 0);
  action(results, &barriers[1]);
  fence();
  bulk_store(memory, results, result_bytes);
  finish_stores();
}

__device__ void copy_box(const Map* map, u32* memory, const Job& job) {
  on_results(memory, [&](u32* results, u64* barrier) {
    const u32 box = shared(results) + job.offset;
    switch (job.copy) {
      case Copy::load: {
        expect(barrier, job.bytes);
        BY_RANK("cp.async.bulk.tensor", "shared::cluster.global.mbarrier::complete_tx::bytes", "[%0], ",
                ", [%1]")
        // A wrong count of bytes must not hang the card.
        u32 has_come = 0;
        for (int tries = 0; tries < 100000 && has_come == 0; ++tries) has_come = test(barrier, 0);
        results[result_words - 1] = has_come;
        return;
      }
      case Copy::store: BY_RANK("cp.async.bulk.tensor", "global.shared::cta.bulk_group", "", ", [%0]") break;
      case Copy::add: REDUCE("add") break;
      case Copy::min: REDUCE("min") break;
      case Copy::max: REDUCE("max") break;
      case Copy::inc: REDUCE("inc") break;
      case Copy::dec: REDUCE("dec") break;
      case Copy::bit_and: REDUCE("and") break;
      case Copy::bit_or: REDUCE("or") break;
      case Copy::bit_xor: REDUCE("xor") break;
    }
    finish_stores();
  });
}

KERNEL(tensor_copy) { copy_box(&map, memory, job); }

#define BULK_REDUCE(number, form)                                                      \
  case number:                                                                         \
    PTX("cp.reduce.async.bulk.global.shared::cta.bulk_group." form " [%0], [%1], %2;", \
        "l"(memory + result_words), "r"(shared(results)), "r"(job.bytes));             \
    break;

KERNEL(bulk_reduce) {
  on_results(memory, [&](u32* results, u64*) {
    // clang-format off
    switch (job.form) {
      BULK_REDUCE(0, "add.noftz.f16") BULK_REDUCE(1, "min.f16") BULK_REDUCE(2, "max.f16")
      BULK_REDUCE(3, "add.noftz.bf16") BULK_REDUCE(4, "min.bf16") BULK_REDUCE(5, "max.bf16")
      BULK_REDUCE(6, "add.f32") BULK_REDUCE(7, "add.f64")
      BULK_REDUCE(8, "add.u32") BULK_REDUCE(9, "add.s32") BULK_REDUCE(10, "min.u32") BULK_REDUCE(11, "min.s32")
      BULK_REDUCE(12, "max.u32") BULK_REDUCE(13, "max.s32") BULK_REDUCE(14, "inc.u32") BULK_REDUCE(15, "dec.u32")
      BULK_REDUCE(16, "and.b32") BULK_REDUCE(17, "or.b32") BULK_REDUCE(18, "xor.b32")
      BULK_REDUCE(19, "add.u64") BULK_REDUCE(20, "min.u64") BULK_REDUCE(21, "min.s64") BULK_REDUCE(22, "max.u64")
      BULK_REDUCE(23, "max.s64") BULK_REDUCE(24, "and.b64") BULK_REDUCE(25, "or.b64") BULK_REDUCE(26, "xor.b64")
    }
    // clang-format on
    finish_stores();
  });
}

#define REPLACE(field, value) PTX("tensormap.replace.tile." field ";", "r"(shared(&built)), value)
#define ELEMENT(number) \
  if (job.bytes >> 24 == number) REPLACE("elemtype.shared::cta.b1024.b32 [%0], %1", "n"(number));

/// Builds a map of 40 x 24 elements from zeros, as Triton does, and loads a box through it. The top byte of
/// `job.bytes` is PTX's number for the type of element.
KERNEL(built_map) {
  __shared__ alignas(128) Map built;
  Map* published = reinterpret_cast<Map*>(memory + result_words + 4096);
  reinterpret_cast<u32*>(&built)[threadIdx.x] = 0;
  __syncwarp();
  if (threadIdx.x == 0) {
    REPLACE("global_address.shared::cta.b1024.b64 [%0], %1", "l"(memory + result_words));
    REPLACE("rank.shared::cta.b1024.b32 [%0], %1", "r"(1));
    REPLACE("box_dim.shared::cta.b1024.b32 [%0], 0, %1", "r"((job.bytes & 0xFFFFFF) >> 16));
    REPLACE("box_dim.shared::cta.b1024.b32 [%0], 1, %1", "r"(16));
    REPLACE("global_dim.shared::cta.b1024.b32 [%0], 0, %1", "r"(40));
    REPLACE("global_dim.shared::cta.b1024.b32 [%0], 1, %1", "r"(24));
    REPLACE("global_stride.shared::cta.b1024.b64 [%0], 0, %1", "l"(u64{336}));
    REPLACE("element_stride.shared::cta.b1024.b32 [%0], 0, %1", "r"(1));
    REPLACE("element_stride.shared::cta.b1024.b32 [%0], 1, %1", "r"(2));
    // clang-format off
    ELEMENT(0) ELEMENT(1) ELEMENT(2) ELEMENT(3) ELEMENT(4) ELEMENT(5) ELEMENT(6)
    ELEMENT(7) ELEMENT(8) ELEMENT(9) ELEMENT(10) ELEMENT(11) ELEMENT(12)
        // clang-format on
        REPLACE("interleave_layout.shared::cta.b1024.b32 [%0], %1", "n"(0));
    REPLACE("swizzle_mode.shared::cta.b1024.b32 [%0], %1", "n"(2));
    if (job.bytes >> 24 >= 6) REPLACE("fill_mode.shared::cta.b1024.b32 [%0], %1", "n"(1));
  }
  __syncwarp();
  PTX("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], "
      "128;",
      "l"(published), "r"(shared(&built)));
  if (threadIdx.x != 0) return;
  PTX("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;", "l"(published));
  PTX("prefetch.tensormap [%0];", "l"(published));
  PTX("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %1}];", "l"(published), "r"(0));
  Job load = job;
  load.bytes &= 0xFFFF;
  copy_box(published, memory, load);
  *published = {};  // Its layout is the card's own.
}

constexpr u32 threads = 128;
constexpr u32 stages = 3;
constexpr u32 tiles = 12;

/// Stirs in a word, so that the order matters.
__device__ u32 stir(u32 sum, u32 word) { return sum * 31 + word; }

/// The pipeline of an Ampere GEMM. Each thread reads what a thread of another warp has copied.
KERNEL(small_copies) {
  __shared__ alignas(16) u32 buffers[stages][threads * 8];
  const u32 t = threadIdx.x;
  const auto load = [&](u32 tile) {
    const u32 to = shared(&buffers[tile % stages][8 * t]);
    const u32* from = memory + result_words + tile * threads * 8 + 8 * t;
    if (tile < tiles) {
      PTX("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;", "r"(to), "l"(from), "r"((t + tile) % 17));
      PTX("{.reg .pred p; setp.eq.u32 p, %2, 0; cp.async.ca.shared.global [%0 + 16], [%1 + 16], 8, p;}",
          "r"(to), "l"(from), "r"(t % 3));
      PTX("cp.async.ca.shared.global [%0 + 24], [%1 + 28], 4;", "r"(to), "l"(from));
      PTX("cp.async.ca.shared.global [%0 + 28], [%1 + 24], 4, 3;", "r"(to), "l"(from));
    }
    PTX("cp.async.commit_group;", );
  };
  load(0);
  load(1);
  u32 sum = 0;
  for (u32 tile = 0; tile < tiles; ++tile) {
    if (job.mistake == Mistake::short_wait) {
      PTX("cp.async.wait_group 2;", );
    } else if (job.mistake != Mistake::no_wait) {
      PTX("cp.async.wait_group 1;", );
    }
    if (job.mistake != Mistake::no_barrier) __syncthreads();
    load(tile + 2);
    for (u32 i = 0; i < 8; ++i) sum = stir(sum, buffers[tile % stages][i * threads + t]);
  }
  PTX("cp.async.wait_all;", );
  memory[t] = sum;
}

/// A warp loads a ring of buffers, and three others add them up and store each sum's state in bulk.
KERNEL(specialised_warps) {
  constexpr u32 readers = threads - 32;
  __shared__ alignas(16) u32 buffers[stages][readers];
  __shared__ alignas(16) u32 sums[readers];
  __shared__ u64 full[stages];
  __shared__ u64 empty[stages];
  const u32 t = threadIdx.x;
  if (t < stages) {
    init(&full[t], 1);
    init(&empty[t], readers);
    fence();
  }
  if (job.mistake != Mistake::no_first_barrier) __syncthreads();

  u32 sum = 0;
  for (u32 tile = 0; tile < tiles; ++tile) {
    const u32 stage = tile % stages;
    const u32 parity = tile / stages % 2;
    if (t == 0) {
      wait(&empty[stage], parity ^ 1);
      expect(&full[stage], sizeof buffers[0] + (job.mistake == Mistake::too_many_bytes ? 16 : 0));
      bulk_load(buffers[stage], memory + result_words + tile * readers, sizeof buffers[0], &full[stage]);
    } else if (t >= 32) {
      if (job.mistake != Mistake::no_wait) wait(&full[stage], parity);
      if (job.mistake == Mistake::early_release) arrive(&empty[stage]);
      sum = stir(sum, buffers[stage][t - 32]);
      if (job.mistake != Mistake::early_release) arrive(&empty[stage]);

      if (t == 32 && job.mistake != Mistake::no_wait_for_store) PTX("cp.async.bulk.wait_group.read 0;", );
      PTX("bar.sync 1, 96;", );
      sums[t - 32] = sum;
      fence();
      PTX("bar.sync 1, 96;", );
      if (t == 32) {
        bulk_store(memory + tile * readers, sums, sizeof sums);
        PTX("cp.async.bulk.commit_group;", );
      }
    }
  }
  PTX("cp.async.bulk.wait_group 0;", );
}

/// One thread puts a barrier through its states, and notes what it can see of them.
KERNEL(barrier_states) {
  __shared__ u64 barrier;
  __shared__ u32 word;
  const u32 at = shared(&barrier);
  const auto note = [&] { *memory++ = 2 * test(&barrier, 1) + test(&barrier, 0); };
  u64 state;
  const auto note_state = [&] {
    asm volatile("{.reg .pred p; mbarrier.test_wait.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
                 : "=r"(*memory++)
                 : "l"(&barrier), "l"(state));
  };
  const auto note_pending = [&] {
    asm volatile("mbarrier.pending_count.b64 %0, %1;" : "=r"(*memory++) : "l"(state));
  };

  init(&barrier, 9);
  note();
  asm volatile("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 2;" : "=l"(state) : "r"(at));
  note_pending();
  asm volatile("mbarrier.arrive_drop.noComplete.shared.b64 %0, [%1], 3;" : "=l"(state) : "r"(at));
  note_pending();
  note_state();
  PTX("mbarrier.expect_tx.shared.b64 [%0], 48;", "r"(at));
  PTX("mbarrier.arrive.shared.b64 _, [%0], 4;", "r"(at));
  note();
  PTX("mbarrier.complete_tx.shared.b64 [%0], 32;", "r"(at));
  note();
  PTX("mbarrier.complete_tx.shared.b64 [%0], 16;", "r"(at));
  note();
  note_state();

  asm volatile("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 1;" : "=l"(state) : "r"(at));
  note_pending();
  PTX("mbarrier.complete_tx.shared.b64 [%0], 16;", "r"(at));
  PTX("mbarrier.arrive_drop.expect_tx.shared.b64 _, [%0], 16;", "r"(at));
  PTX("cp.async.ca.shared.global [%0], [%1], 4;", "r"(shared(&word)), "l"(memory + result_words));
  PTX("cp.async.mbarrier.arrive.shared.b64 [%0];", "r"(at));
  PTX("mbarrier.arrive.shared.b64 _, [%0], 3;", "r"(at));
  note();
  PTX("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", "r"(at));
  wait(&barrier, 1);
  *memory++ = word;
  asm volatile("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 1;" : "=l"(state) : "r"(at));
  note_pending();

  PTX("mbarrier.inval.shared.b64 [%0];", "r"(at));
  init(&barrier, 1);
  note();
  arrive(&barrier);
  note();
}

/// The same through CUDA's own library.
KERNEL(library_barrier) {
  __shared__ alignas(16) u32 buffer[threads * 4];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  const auto block = cooperative_groups::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, threads);
  block.sync();
  u32 sum = 0;
  for (u32 tile = 0; tile < 4; ++tile) {
    const u32* from = memory + result_words + tile * threads * 4;
    if (tile % 2 == 0) {
      cuda::memcpy_async(block, buffer, from, cuda::aligned_size_t<16>(sizeof buffer), barrier);
    } else {
      cuda::memcpy_async(block, buffer, from + 1, cuda::aligned_size_t<4>(sizeof buffer), barrier);
    }
    barrier.arrive_and_wait();
    sum = stir(sum, buffer[threadIdx.x * 37 % (threads * 4)]);
    barrier.arrive_and_wait();
  }
  memory[threadIdx.x] = sum;
}

/// Four blocks share out a tile by multicast, and then hand words round in every way. The map's box is 32
/// words by 4 rows.
KERNEL(cluster_exchange) {
  constexpr u32 blocks = 4;
  __shared__ alignas(1024) u32 tile[blocks][threads];
  __shared__ alignas(16) u32 broadcast[threads];
  __shared__ alignas(16) u32 copied[threads];
  __shared__ alignas(16) u32 stored[threads * 6];
  __shared__ alignas(16) u32 reduced[threads];
  __shared__ u64 loaded;
  __shared__ u64 exchanged;
  __shared__ u64 visited;
  const auto cluster = cooperative_groups::this_cluster();
  const u32 t = threadIdx.x;
  const u32 rank = cluster.block_rank();
  const u32 next = (rank + 1) % blocks;
  reduced[t] = t * rank;
  if (t == 0) {
    init(&loaded, 1);
    init(&exchanged, 1);
    init(&visited, blocks);
    PTX("fence.mbarrier_init.release.cluster;", );
  }
  fence();
  __syncthreads();
  if (job.mistake != Mistake::no_first_barrier) {
    PTX("barrier.cluster.arrive.relaxed.aligned;", );
    PTX("barrier.cluster.wait.aligned;", );
  }

  if (t == 0) {
    expect(&loaded, sizeof tile + sizeof broadcast);
    expect(&exchanged, sizeof copied + sizeof stored + 2 * sizeof reduced);
    PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
        " [%0], [%1, {%2, %3}], [%4], %5;",
        "r"(shared(tile[rank])), "l"(&map), "r"(4 * rank), "r"(4 * blockIdx.x), "r"(shared(&loaded)),
        "h"(std::uint16_t{15}));
    if (rank < 2) {
      PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
          " [%0], [%1], 512, [%2], %3;",
          "r"(shared(broadcast)), "l"(memory + result_words + 4 * blockIdx.x), "r"(shared(&loaded)),
          "h"(static_cast<std::uint16_t>(10 >> rank)));
    }
  }
  wait(&loaded, 0);
  u32 sum = broadcast[t];
  for (u32 i = 0; i < blocks; ++i) sum = stir(sum, tile[i][t]);

  const u32 barrier = in_block(&exchanged, next);
  if (t == 0) {
    PTX("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 512, [%2];",
        "r"(in_block(copied, next)), "r"(shared(broadcast)), "r"(barrier));
    PTX("cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.add.u32 [%0], [%1], "
        "512, [%2];",
        "r"(in_block(reduced, next)), "r"(shared(tile[rank])), "r"(barrier));
  }
  PTX("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %1, 7}, [%3];",
      "r"(in_block(&stored[4 * t], next)), "r"(sum), "r"(t), "r"(barrier));
  PTX("st.async.shared::cluster.mbarrier::complete_tx::bytes.b64 [%0], %1, [%2];",
      "r"(in_block(&stored[4 * threads + 2 * t], next)), "l"(u64{sum} * sum), "r"(barrier));
  PTX("red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u32 [%0], %1, [%2];",
      "r"(in_block(&reduced[t / 2], next)), "r"(sum), "r"(barrier));
  if (job.mistake != Mistake::no_wait) wait(&exchanged, 0);
  sum = stir(stir(sum, copied[t]), reduced[t]);
  for (u32 i = 0; i < 6; ++i) sum = stir(sum, stored[i * threads + t]);

  copied[t] = sum;
  __syncthreads();
  if (t < blocks)
    PTX("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];", "r"(in_block(&visited, t)));
  if (job.mistake != Mistake::no_barrier) wait(&visited, 0);
  const u32* theirs = cluster.map_shared_rank(copied, next);
  memory[blockIdx.x * threads + t] = stir(theirs[threads - 1 - t], cluster.query_shared_rank(theirs));
  if (job.mistake != Mistake::no_last_barrier) meet_cluster();
}
