#include "hardware/form.hpp"

#include "support/text.hpp"
#include "tcnum/device.hpp"

namespace tcnum {
namespace detail {
namespace {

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
Fragment a_fragment(const Form& form, int columns) {
  const Format& format = form.row.model.a;
  const int width = per_register(format);
  const int halves = form.row.m == 8 ? 1 : 2;
  return make_fragment(form.threads(), halves * columns / 4, format.bytes(), [&](Thread thread, int i) {
    const int index = i / width;
    return Cell{thread.row() + 8 * (index % halves), (index / halves * 4 + thread.quad) * width + i % width};
  });
}

/// This serves wgmma too: one register of 32 threads is one of its 8 x 16-byte core matrices, unswizzled.
Fragment b_fragment(const Format& format, int rows) {
  const int width = per_register(format);
  return make_fragment(warp_size, rows / 4, format.bytes(), [&](Thread thread, int i) {
    return Cell{(i / width * 4 + thread.quad) * width + i % width, thread.group};
  });
}

Fragment c_fragment(const Form& form) {
  return make_fragment(form.threads(), form.row.m == 8 ? 2 : 4, form.row.model.accumulation.format.bytes(),
                       [](Thread thread, int i) {
                         return Cell{thread.row() + 8 * (i / 2), 2 * thread.quad + i % 2};
                       });
}

/// Each group of k has four bits. The threads that the selector leaves out repeat those that it picks.
Fragment metadata_fragment(const Form& form) {
  const int row_bytes = form.row.k / form.row.sparse_group() / 2;
  return make_fragment(form.threads(), 4, 1, [&](Thread thread, int i) {
    if (form.row.model.a.bytes() == 1)
      return Cell{thread.row() + 8 * (thread.quad % 2), (thread.quad / 2 * 4 + i) % row_bytes};
    return Cell{thread.row() + 8 * (i / 2), (thread.quad * 2 + i % 2) % row_bytes};
  });
}

void add_scale_fragments(Form& form, int blocks) {
  form.fragments[role_a_scale] = make_fragment(warp_size, 4, 1, [&](Thread thread, int i) {
    return Cell{thread.group + 8 * (thread.quad % 2), i % blocks};
  });
  form.fragments[role_b_scale] = make_fragment(warp_size, 4, 1, [&](Thread thread, int i) {
    return Cell{i % blocks, thread.group};
  });
}

/// f16 m8n8k4: groups g and g + 4 compute a product of their own, whose halves they hold.
void lay_out_quad_pairs(Form& form) {
  const auto top = [](Thread thread) { return 8 * (thread.group % 2); };
  const auto left = [](Thread thread) { return 8 * (thread.group / 2 % 2); };
  const auto half = [](Thread thread) { return 4 * (thread.group / 4); };
  const Format& accumulator = form.row.model.accumulation.format;
  form.tile_rows = form.tile_columns = 16;
  form.fragments[role_a] = make_fragment(warp_size, 4, 2, [&](Thread thread, int i) {
    return Cell{top(thread) + half(thread) + thread.quad, i};
  });
  form.fragments[role_b] = make_fragment(warp_size, 4, 2, [&](Thread thread, int i) {
    return Cell{i, left(thread) + half(thread) + thread.quad};
  });
  form.fragments[role_c] = make_fragment(warp_size, 8, accumulator.bytes(), [&](Thread thread, int i) {
    // With f32, a thread's middle bit and an element's change places.
    const int swapped = accumulator == f32 ? (thread.quad ^ i) & 2 : 0;
    return Cell{top(thread) + half(thread) + (thread.quad ^ swapped), left(thread) + (i ^ swapped)};
  });
}

/// The catalog's own row, whatever was changed in the caller's copy.
const Instruction& runnable_row(const Instruction& row) {
  if (row.name.starts_with("tcgen05")) {
    fail(row.name,
         " cannot be run: tcnum does not drive tcgen05, which works in tensor memory; it runs mma, "
         "mma.sp, wgmma and wgmma.sp");
  }
  if (!has_ptx(row)) fail(row, " has no PTX; tcnum runs NVIDIA's mma, mma.sp, wgmma and wgmma.sp");
  return find_instruction(row.architecture, Query{.name = row.name});
}

int capability_of(const Instruction& row) {
  const std::string& target = find_architecture(row.architecture).targets.front();
  return std::stoi(target.substr(target.find('_') + 1));
}

}  // namespace

Form::Form(const Instruction& instruction)
    : row(runnable_row(instruction)),
      is_wgmma(row.name.starts_with("wgmma")),
      capability(capability_of(row)),
      ordered_metadata(capability >= 100),
      packs_nibbles(row.name.find("kind::mxf4") != std::string::npos),
      tile_rows(row.m),
      tile_columns(row.n) {
  if (row.m == 8 && row.model.a == f16) {
    lay_out_quad_pairs(*this);
    return;
  }
  const int length = packs_nibbles ? row.k / 2 : row.k;
  fragments[role_a] = a_fragment(*this, row.is_sparse() ? length / 2 : length);
  fragments[role_b] = b_fragment(row.model.b, length);
  fragments[role_c] = c_fragment(*this);
  if (row.is_sparse()) fragments[role_metadata] = metadata_fragment(*this);
  if (row.model.scaling) add_scale_fragments(*this, row.k / row.model.scaling->block);
}

std::string Form::opcode(int n) const {
  const std::string types = row.name.substr(row.name.find('.', row.name.find(concat(".m", row.m, "n")) + 1));
  const char* sparse = !row.is_sparse() ? "" : ordered_metadata ? ".sp::ordered_metadata" : ".sp";
  return concat(is_wgmma ? "wgmma.mma_async" : "mma", sparse, ".sync.aligned.m", row.m, "n", n, "k", row.k,
                is_wgmma ? "" : ".row.col", types);
}

}  // namespace detail

bool has_ptx(const Instruction& instruction) {
  return (instruction.name.starts_with("mma.") || instruction.name.starts_with("wgmma.")) &&
         find_architecture(instruction.architecture).vendor == Vendor::nvidia;
}

}  // namespace tcnum
