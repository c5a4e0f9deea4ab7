// The layouts of "Matrix Fragments" in the PTX ISA.
#include "tcnum/fragment.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "catalog/spelling.hpp"
#include "model/traits.hpp"
#include "support/text.hpp"

namespace tcnum {
namespace {

using detail::PtxFamily;
using detail::warp_size;

int threads_of(const Instruction& row) {
  return detail::ptx_family(row) == PtxFamily::wgmma ? 4 * warp_size : warp_size;
}

/// A thread in the terms of the PTX ISA: a warp has eight groups of four.
struct Thread {
  int warp;
  int group;
  int quad;

  /// The first of the two rows that it holds of A and C. The other is 8 further on.
  int row() const { return 16 * warp + group; }
};

/// `elements` is each thread's share, and `cell_of(Thread, i)` says what its i-th is.
Fragment make_fragment(int threads, int elements, int element_bytes, auto cell_of) {
  const int register_bytes = std::max(4, element_bytes);
  const int per_register = register_bytes / element_bytes;
  Fragment fragment{threads, elements / per_register, register_bytes};
  for (int first = 0; first < elements; first += per_register) {
    for (int id = 0; id < threads; ++id) {
      const Thread thread{id / warp_size, id % warp_size / 4, id % 4};
      for (int i = first; i < first + per_register; ++i) fragment.cells.push_back(cell_of(thread, i));
    }
  }
  return fragment;
}

int per_register(const Format& format) { return std::max(1, 4 / format.bytes()); }

/// A quad's four registers hold a run of k. Each run's rows come before the next run.
Fragment a_fragment(const Instruction& row, int columns) {
  const Format& format = row.model.a;
  const int width = per_register(format);
  const int halves = row.m == 8 ? 1 : 2;
  return make_fragment(threads_of(row), halves * columns / 4, format.bytes(), [&](Thread thread, int i) {
    const int index = i / width;
    return TileCell{thread.row() + 8 * (index % halves),
                    (index / halves * 4 + thread.quad) * width + i % width};
  });
}

/// This serves wgmma too: one register of 32 threads is one of its 8 x 16-byte core matrices, unswizzled.
Fragment b_fragment(const Format& format, int rows) {
  const int width = per_register(format);
  return make_fragment(warp_size, rows / 4, format.bytes(), [&](Thread thread, int i) {
    return TileCell{(i / width * 4 + thread.quad) * width + i % width, thread.group};
  });
}

Fragment c_fragment(const Instruction& row) {
  return make_fragment(threads_of(row), row.m == 8 ? 2 : 4, row.model.accumulation.format.bytes(),
                       [](Thread thread, int i) {
                         return TileCell{thread.row() + 8 * (i / 2), 2 * thread.quad + i % 2};
                       });
}

/// Each group of k has four bits. The threads that the selector leaves out repeat those that it picks.
Fragment metadata_fragment(const Instruction& row) {
  const int row_bytes = row.k / row.sparse_group() / 2;
  return make_fragment(threads_of(row), 4, 1, [&](Thread thread, int i) {
    if (row.model.a.bytes() == 1)
      return TileCell{thread.row() + 8 * (thread.quad % 2), (thread.quad / 2 * 4 + i) % row_bytes};
    return TileCell{thread.row() + 8 * (i / 2), (thread.quad * 2 + i % 2) % row_bytes};
  });
}

void add_scale_fragments(Fragments& all, int blocks) {
  all.a_scale = make_fragment(warp_size, 4, 1, [&](Thread thread, int i) {
    return TileCell{thread.group + 8 * (thread.quad % 2), i % blocks};
  });
  all.b_scale = make_fragment(warp_size, 4, 1, [&](Thread thread, int i) {
    return TileCell{i % blocks, thread.group};
  });
}

/// f16 m8n8k4: groups g and g + 4 compute a product of their own, whose halves they hold.
void lay_out_quad_pairs(Fragments& all, const Accumulation& accumulation) {
  const auto top = [](Thread thread) { return 8 * (thread.group % 2); };
  const auto left = [](Thread thread) { return 8 * (thread.group / 2 % 2); };
  const auto half = [](Thread thread) { return 4 * (thread.group / 4); };
  all.tile_rows = all.tile_columns = 16;
  all.a = make_fragment(warp_size, 4, 2, [&](Thread thread, int i) {
    return TileCell{top(thread) + half(thread) + thread.quad, i};
  });
  all.b = make_fragment(warp_size, 4, 2, [&](Thread thread, int i) {
    return TileCell{i, left(thread) + half(thread) + thread.quad};
  });
  const auto sums = [&](const Format& format) {
    return make_fragment(warp_size, 8, format.bytes(), [&](Thread thread, int i) {
      // With f32, a thread's middle bit and an element's change places.
      const int swapped = format == f32 ? (thread.quad ^ i) & 2 : 0;
      return TileCell{top(thread) + half(thread) + (thread.quad ^ swapped), left(thread) + (i ^ swapped)};
    });
  };
  all.c = sums(detail::c_format(accumulation));
  all.d = sums(detail::d_format(accumulation));
}

Fragments lay_out(const Instruction& row) {
  Fragments all{row.m, row.n, detail::elements_per_byte(row)};
  if (row.m == 8 && row.model.a == f16) {
    lay_out_quad_pairs(all, row.model.accumulation);
    return all;
  }
  const int length = row.k / all.elements_per_byte;
  all.a = a_fragment(row, row.is_sparse() ? length / 2 : length);
  all.b = b_fragment(row.model.b, length);
  all.c = all.d = c_fragment(row);
  if (row.is_sparse()) all.metadata = metadata_fragment(row);
  if (row.model.scaling) add_scale_fragments(all, row.k / row.model.scaling->block);
  return all;
}

}  // namespace

TileCell Fragment::at(int thread, int index, int element) const {
  const int width = elements_per_register();
  if (thread < 0 || thread >= threads || index < 0 || index >= registers || element < 0 || element >= width) {
    detail::fail("a fragment of ", threads, " threads, each with ", registers, " registers of ", width,
                 " elements, has no element ", element, " in register ", index, " of thread ", thread);
  }
  return cells[(index * threads + thread) * width + element];
}

const Fragments& fragments_of(const Instruction& instruction) {
  const PtxFamily family = detail::ptx_family(instruction);
  if (family != PtxFamily::mma && family != PtxFamily::wgmma)
    detail::fail(instruction, " has no fragment layouts; tcnum has those of mma, mma.sp, wgmma and wgmma.sp");
  // A name decides the layout, on whichever architecture.
  static std::map<std::string, Fragments> layouts;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (const auto known = layouts.find(instruction.name); known != layouts.end()) return known->second;
  // A caller's copy may have been changed to a shape that no layout fits.
  const Instruction& row = find_instruction(instruction.architecture, Query{.name = instruction.name});
  return layouts.emplace(instruction.name, lay_out(row)).first->second;
}

}  // namespace tcnum
