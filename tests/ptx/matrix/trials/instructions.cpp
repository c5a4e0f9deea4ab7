// One kernel for each form. Every block has a record of inputs, and one of outputs.
#include <functional>
#include <set>
#include <utility>

#include "catalog/spelling.hpp"
#include "model/traits.hpp"
#include "ptx/matrix/trials/trials.hpp"
#include "support/text.hpp"
#include "tcnum/fragment.hpp"

namespace tcnum::test {
namespace {

using detail::concat;
using detail::PtxFamily;

/// Writes a kernel and its inputs together.
class TrialWriter {
 public:
  explicit TrialWriter(std::string name, int threads = 32)
      : name_(std::move(name)), threads_(threads), random_(name_) {}

  Random& random() { return random_; }
  template <class... Parts>
  void line(const Parts&... parts) {
    body_ += concat("  ", parts..., ";\n");
  }

  /// Adds bytes to every block's record, and returns where.
  int add(const std::function<Bytes(Hostility)>& make) {
    const auto offset = static_cast<int>(records_[0].size());
    for (int block = 0; block < hostilities; ++block) {
      const Bytes more = make(static_cast<Hostility>(block));
      records_[block].insert(records_[block].end(), more.begin(), more.end());
    }
    return offset;
  }
  int add_codes(const Format& format, int bytes) {
    return add([&](Hostility hostility) { return hostile_codes(random_, format, bytes, hostility); });
  }
  int add_output(int bytes) { return std::exchange(output_bytes_, output_bytes_ + bytes); }

  /// Declares registers, and returns their list.
  std::string declare(const std::string& name, int count, int bytes = 4) {
    line(".reg .b", 8 * bytes, " %", name, "<", count, ">");
    std::string list;
    for (int n = 0; n < count; ++n) list += concat(n == 0 ? "{%" : ", %", name, n);
    return list + "}";
  }
  /// The same, and loads them from `offset` on.
  std::string load_from(int offset, const std::string& name, int count, int bytes = 4) {
    std::string list = declare(name, count, bytes);
    line("mad.wide.u32 %at, %thread, ", bytes, ", %in");
    for (int n = 0; n < count; ++n)
      line("ld.global.b", 8 * bytes, " %", name, n, ", [%at+", offset + n * threads_ * bytes, "]");
    return list;
  }
  std::string load(const std::string& name, const Format& format, int count) {
    const int bytes = std::max(4, format.bytes());
    return load_from(add_codes(format, count * threads_ * bytes), name, count, bytes);
  }
  /// A register for each thread, whose value `word` draws.
  void load_words(const std::string& name, const std::function<std::uint32_t(int thread)>& word) {
    load_from(add([&](Hostility) {
                std::vector<std::uint32_t> words(threads_);
                for (int thread = 0; thread < threads_; ++thread) words[thread] = word(thread);
                const auto bytes = std::as_bytes(std::span(words));
                return Bytes(bytes.begin(), bytes.end());
              }),
              name, 1);
  }
  void store(const std::string& name, int count, int bytes = 4) {
    line("mad.wide.u32 %at, %thread, ", bytes, ", %out");
    for (int n = 0; n < count; ++n)
      line("st.global.b", 8 * bytes, " [%at+", add_output(threads_ * bytes), "], %", name, n);
  }

  /// Declares shared memory, whose address is in the register of that name, and fills it with codes.
  void fill_shared(const std::string& name, const Format& format, int bytes) {
    line(".shared .align 1024 .b8 ", name, "[", bytes, "]");
    line(".reg .b32 %", name, ", %", name, "_own");
    line(".reg .b64 %", name, "_word<2>");
    line("mov.u32 %", name, ", ", name);
    line("mad.lo.u32 %", name, "_own, %thread, 16, %", name);
    line("mad.wide.u32 %at, %thread, 16, %in");
    const std::string words = concat("{%", name, "_word0, %", name, "_word1}");
    for (int offset = add_codes(format, bytes), done = 0; done < bytes; done += 16 * threads_) {
      line("ld.global.v2.b64 ", words, ", [%at+", offset + done, "]");
      line("st.shared.v2.b64 [%", name, "_own+", done, "], ", words);
    }
    line("fence.proxy.async");
    line("bar.sync 0");
  }

  MatrixTrial finish(std::string_view target = "sm_90a") const {
    Bytes input;
    for (const Bytes& record : records_) input.insert(input.end(), record.begin(), record.end());
    const std::string text = concat(".version 8.7\n.target ", target, R"(
.address_size 64
.visible .entry run(.param .u64 in, .param .u64 out) {
  .reg .b32 %thread, %block;
  .reg .b64 %in, %out, %at;
  mov.u32 %thread, %tid.x;
  mov.u32 %block, %ctaid.x;
  ld.param.u64 %in, [in];
  ld.param.u64 %out, [out];
  mad.wide.u32 %in, %block, )",
                                    records_[0].size(), ", %in;\n  mad.wide.u32 %out, %block, ",
                                    output_bytes_, ", %out;\n", body_, "  ret;\n}\n");
    return {name_,
            text,
            "run",
            {hostilities},
            {static_cast<unsigned>(threads_)},
            0,
            {input},
            static_cast<std::size_t>(hostilities) * output_bytes_};
  }

 private:
  std::string name_;
  int threads_;
  Random random_;
  std::string body_;
  std::array<Bytes, hostilities> records_;
  int output_bytes_ = 0;
};

std::string shape_of(const Instruction& row, int n) { return concat(".m", row.m, "n", n, "k", row.k); }

/// What follows the shape in the row's name.
std::string types_of(const Instruction& row) {
  const std::string shape = shape_of(row, row.n);
  return row.name.substr(row.name.find(shape) + shape.size());
}

/// Returns the operands that follow C. Unless `is_ordered`, a group's two places may also descend.
std::string load_metadata(TrialWriter& out, const Instruction& row, int selector, bool is_ordered = true) {
  if (!row.is_sparse()) return "";
  out.load_words("metadata", [&](int) {
    std::uint32_t word = 0;
    for (int group = 0; group < 8; ++group) {
      int places =
          row.model.a == tf32 ? out.random().pick({4, 14}) : out.random().pick({4, 8, 9, 12, 13, 14});
      if (!is_ordered && row.model.a != tf32 && out.random().one_in(2)) places = places % 4 * 4 + places / 4;
      word = word << 4 | places;
    }
    return word;
  });
  return concat(", %metadata0, ", selector);
}

/// A row's metadata has a byte for every two groups, and a quad's four threads hold 16 bytes for two rows.
int selectors_of(const Instruction& row) { return row.is_sparse() ? 16 * row.sparse_group() / row.k : 1; }

/// `counts` are those of the registers of A, B, C and D.
MatrixTrial product_trial(const Instruction& row, const std::string& opcode, const std::array<int, 4>& counts,
                          int selector = 0, const std::string& scale_selectors = "") {
  TrialWriter out(row.is_sparse() ? concat(opcode, "/", selector) : opcode);
  const Model& model = row.model;
  const int bytes = std::max(4, model.accumulation.format.bytes());
  std::string operands = out.declare("d", counts[3], bytes);
  operands += ", " + out.load("a", model.a, counts[0]);
  operands += ", " + out.load("b", model.b, counts[1]);
  operands += ", " + out.load("c", detail::c_format(model.accumulation), counts[2]);
  operands += load_metadata(out, row, selector, !opcode.starts_with("mma.sp."));
  if (model.scaling) {
    out.load("scale", model.scaling->format, 2);
    operands += concat(", %scale0, ", scale_selectors, ", %scale1, ", scale_selectors);
  }
  out.line(opcode, " ", operands);
  out.store("d", counts[3], bytes);
  return out.finish(find_architecture(row.architecture).targets.front() + "a");
}

std::array<int, 4> mma_counts(const Instruction& row) {
  const Fragments& all = fragments_of(row);
  return {all.a.registers, all.b.registers, all.c.registers, all.d.registers};
}

std::string mma_opcode(const Instruction& row, const std::string& start, const char* orders = ".row.col") {
  return concat(start, ".sync.aligned", shape_of(row, row.n), orders, types_of(row));
}

void add_mma_trials(std::vector<MatrixTrial>& trials, const Instruction& row) {
  for (int selector = 0; selector < selectors_of(row); ++selector) trials.push_back(mma_trial(row, selector));
  if (row.is_sparse()) trials.push_back(product_trial(row, mma_opcode(row, "mma.sp"), mma_counts(row)));
  if (row.m != 8 || row.model.a != f16) return;
  for (const char* orders : {".row.row", ".col.row", ".col.col"})
    trials.push_back(product_trial(row, mma_opcode(row, "mma", orders), mma_counts(row)));
}

struct WmmaOperand {
  const char* role;
  Format format;
  int rows;
  int columns;

  bool is_sum() const { return role[0] > 'b'; }
  int registers() const {
    return format == f16 && !is_sum() ? 8
                                      : rows * columns * format.bits() / 256 / std::max(4, format.bytes());
  }
};

/// A load from shared memory with a stride, or from global memory without; or a store.
MatrixTrial wmma_transfer_trial(const WmmaOperand& operand, const std::string& opcode, bool is_shared) {
  constexpr int room = 8192;
  TrialWriter out(opcode);
  const int count = operand.registers();
  const int bytes = std::max(4, operand.format.bytes());
  const int stride = 160 * 8 / operand.format.bits();
  if (operand.role[0] == 'd') {
    const std::string registers = out.load("x", operand.format, count);
    out.add_output(room);
    out.line(opcode, " [%out], ", registers, ", ", stride);
    return out.finish();
  }
  const std::string registers = out.declare("x", count, bytes);
  if (is_shared) {
    out.fill_shared("tile", u8, room);
    out.line(opcode, " ", registers, ", [%tile+32], ", stride);
  } else {
    out.line(opcode, " ", registers, ", [%in+", out.add_codes(u8, 1024), "]");
  }
  out.store("x", count, bytes);
  return out.finish();
}

void add_wmma_trials(std::vector<MatrixTrial>& trials, const Instruction& row, std::set<std::string>& done) {
  const Accumulation& sums = row.model.accumulation;
  const std::array<WmmaOperand, 4> operands{{{"a", row.model.a, row.m, row.k},
                                             {"b", row.model.b, row.k, row.n},
                                             {"c", detail::c_format(sums), row.m, row.n},
                                             {"d", detail::d_format(sums), row.m, row.n}}};
  const std::string shape = shape_of(row, row.n);
  const std::string types =
      row.model.a == f16 ? concat(".", operands[3].format, ".", operands[2].format) : types_of(row);
  for (const char* orders : {".row.col", ".col.row"}) {
    if (row.model.a.bits() < 8 && orders[1] == 'c') continue;
    trials.push_back(product_trial(row, concat("wmma.mma.sync.aligned", orders, shape, types),
                                   {operands[0].registers(), operands[1].registers(), operands[2].registers(),
                                    operands[3].registers()}));
  }
  for (const WmmaOperand& operand : operands) {
    for (const std::string order : {".row", ".col"}) {
      if (operand.format.bits() < 8 && (order == ".row") != (operand.role[0] == 'a')) continue;
      for (const bool is_shared : {false, true}) {
        const bool is_store = operand.role[0] == 'd';
        const std::string opcode =
            concat(is_store ? "wmma.store." : "wmma.load.", operand.role, ".sync.aligned", order, shape,
                   is_shared && !is_store ? ".shared." : ".", detail::ptx_type(operand.format));
        if (done.insert(opcode).second) trials.push_back(wmma_transfer_trial(operand, opcode, is_shared));
      }
    }
  }
}

struct WgmmaChoices {
  int columns = 24;
  bool a_is_shared = true;
  int swizzle = 0;
  int transposes = 0;  ///< A bit for A, and one for B.
  int first_row = 0;   ///< Of the swizzle's pattern, whose rows have 128 bytes.
  int base_offset = 0;
  int negations = 0;
  bool adds_d = true;
  int selector = 0;
};

/// Shared memory is full of codes, so any descriptor gives operands, however its lines overlap.
MatrixTrial wgmma_trial(const Instruction& row, const WgmmaChoices& how) {
  const std::string opcode = concat("wgmma.mma_async", row.is_sparse() ? ".sp" : "", ".sync.aligned",
                                    shape_of(row, how.columns), types_of(row));
  TrialWriter out(concat(opcode, how.a_is_shared ? "/shared" : "/registers", "/swizzle", how.swizzle,
                         "/transposes", how.transposes, "/row", how.first_row, "/base", how.base_offset,
                         "/negations", how.negations, "/adds", how.adds_d ? 1 : 0, "/", how.selector),
                  128);
  const auto describe = [&](const std::string& name, const Format& format, int lines, bool is_transposed) {
    const bool is_long = lines > 64;
    out.fill_shared(name, format, is_long ? 24576 : 12288);
    const std::uint64_t leading = is_long && is_transposed ? 1024 : 2048;
    const std::uint64_t stride = is_long ? 512 : 1024;
    const std::uint64_t start =
        128 * how.first_row + (is_transposed || how.swizzle % 3 == 0 || row.is_sparse() ? 0 : 32);
    out.line(".reg .b64 %", name, "_descriptor");
    out.line("shr.u32 %", name, ", %", name, ", 4");
    out.line("cvt.u64.u32 %", name, "_descriptor, %", name);
    out.line("add.u64 %", name, "_descriptor, %", name, "_descriptor, ",
             to_hex(f64, start / 16 | leading / 16 << 16 | stride / 16 << 32 |
                             Code{1} * how.base_offset << 49 | Code{1} * how.swizzle << 62));
    return concat("%", name, "_descriptor");
  };
  const Model& model = row.model;
  const int count = fragments_of(row).d.registers * how.columns / row.n;
  std::string operands = out.load("d", model.accumulation.format, count);
  operands += ", " + (how.a_is_shared ? describe("left", model.a, 64, (how.transposes & 1) != 0)
                                      : out.load("a", model.a, 4));
  operands += ", " + describe("right", model.b, how.columns, (how.transposes & 2) != 0);
  operands += load_metadata(out, row, how.selector) + ", %adds";
  if (!model.a.is_integer())
    operands += concat(", ", 1 - how.negations % 2 * 2, ", ", 1 - how.negations / 2 * 2);
  if (model.a.bytes() == 2)
    operands += concat(how.a_is_shared ? concat(", ", how.transposes % 2) : "", ", ", how.transposes / 2);
  out.line(".reg .pred %adds");
  out.line(how.adds_d ? "setp.lt" : "setp.gt", ".u32 %adds, %block, 99");
  out.line("wgmma.fence.sync.aligned");
  out.line(opcode, " ", operands);
  out.line("wgmma.commit_group.sync.aligned");
  out.line("wgmma.wait_group.sync.aligned 0");
  out.store("d", count);
  return out.finish();
}

void add_wgmma_trials(std::vector<MatrixTrial>& trials, const Instruction& row) {
  Random random(row.name);
  for (const bool a_is_shared : {false, true}) {
    trials.push_back(wgmma_trial(row, {.columns = random.pick({8, 16, 24}),
                                       .a_is_shared = a_is_shared,
                                       .swizzle = random.between(0, row.is_sparse() ? 2 : 3),
                                       .negations = row.model.a.is_integer() ? 0 : random.between(0, 3),
                                       .adds_d = a_is_shared || random.one_in(2),
                                       .selector = a_is_shared ? selectors_of(row) - 1 : 0}));
  }
  if (row.model.a != bf16) return;
  for (int swizzle = 0; swizzle < 4; ++swizzle) {
    for (int transposes = 0; transposes < 4; ++transposes) {
      trials.push_back(wgmma_trial(row, {.columns = 40, .swizzle = swizzle, .transposes = transposes}));
      if (row.is_sparse() || transposes % 3 != 0) continue;
      trials.push_back(wgmma_trial(row, {.columns = 256, .swizzle = swizzle, .transposes = transposes}));
      for (const auto& [first_row, base_offset] : {std::pair{1, 1}, {6, 6}, {3, 0}, {0, 5}})
        trials.push_back(wgmma_trial(row, {.swizzle = swizzle,
                                           .transposes = transposes,
                                           .first_row = first_row,
                                           .base_offset = base_offset}));
    }
  }
}

MatrixTrial ldmatrix_trial(bool is_store, int count, bool transposes) {
  const std::string opcode = concat(is_store ? "stmatrix" : "ldmatrix", ".sync.aligned.m8n8.x", count,
                                    transposes ? ".trans" : "", ".shared.b16");
  TrialWriter out(opcode);
  out.fill_shared("tile", u8, 2048);
  out.load_words("row", [&](int thread) { return (thread * 13 % 32 * 4 + out.random().between(0, 3)) * 16; });
  out.line("add.u32 %row0, %row0, %tile");
  if (!is_store) {
    out.line(opcode, " ", out.declare("x", count), ", [%row0]");
    out.store("x", count);
    return out.finish();
  }
  out.line(opcode, " [%row0], ", out.load("x", u8, count));
  out.line("bar.sync 0");
  out.line("ld.shared.v4.b32 ", out.declare("y", 4), ", [%row0]");
  out.store("y", 4);
  return out.finish();
}

MatrixTrial movmatrix_trial() {
  const std::string opcode = "movmatrix.sync.aligned.m8n8.trans.b16";
  TrialWriter out(opcode);
  out.load("x", u8, 1);
  out.line(opcode, " %x0, %x0");
  out.store("x", 1);
  return out.finish();
}

}  // namespace

MatrixTrial mma_trial(const Instruction& row, int selector, const std::string& scale_selectors) {
  const std::string start = row.is_sparse() ? "mma.sp::ordered_metadata" : "mma";
  return product_trial(row, mma_opcode(row, start), mma_counts(row), selector, scale_selectors);
}

std::vector<MatrixTrial> instruction_trials() {
  std::vector<MatrixTrial> trials{movmatrix_trial()};
  for (const int count : {1, 2, 4}) {
    for (int choice = 0; choice < 4; ++choice)
      trials.push_back(ldmatrix_trial(choice / 2 == 1, count, choice % 2 == 1));
  }
  std::set<std::string> transfers;
  for (const Instruction& row : find_architecture("sm_90").instructions) {
    const PtxFamily family = detail::ptx_family(row);
    if (family == PtxFamily::mma) add_mma_trials(trials, row);
    if (family == PtxFamily::wmma) add_wmma_trials(trials, row, transfers);
    if (family == PtxFamily::wgmma) add_wgmma_trials(trials, row);
  }
  return trials;
}

}  // namespace tcnum::test
