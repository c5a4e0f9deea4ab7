#include <algorithm>

#include "catalog/rows.hpp"
#include "catalog/spelling.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// A generation's fused block.
struct FusedBlock {
  int alignment_bits;
  int block_size;  ///< For 16-bit operands. It halves for tf32 and doubles for 8 bits or fewer.
  int f32_floor;
  int f16_floor;
};

constexpr FusedBlock volta_block{.alignment_bits = 23, .block_size = 4, .f32_floor = -131, .f16_floor = -19};
constexpr FusedBlock ampere_block{.alignment_bits = 24, .block_size = 8, .f32_floor = -132, .f16_floor = -20};
constexpr FusedBlock hopper_block{
    .alignment_bits = 25, .block_size = 16, .f32_floor = -133, .f16_floor = -21};

/// Ada's FP8 path, and that of Hopper's wgmma, keep 13 bits.
constexpr int narrow_bits = 13;
constexpr FusedBlock narrowed(FusedBlock core) {
  return {narrow_bits, core.block_size, core.f32_floor, core.f16_floor};
}

/// What an architecture has beyond dense f16, as a set of bits.
enum Feature : std::uint16_t {
  ampere_forms = 1 << 0,  ///< bf16, tf32, FP64, sparsity and the longer shapes.
  long_f64 = 1 << 1,
  native_fp8 = 1 << 2,
  narrow_fp8 = 1 << 3,
  compiled_fp8 = 1 << 4,  ///< FP8 `mma` becomes f16 instructions.
  wgmma = 1 << 5,
  tcgen05 = 1 << 6,
  mma_kinds = 1 << 7,     ///< FP6, FP4 and block scales through `mma`.
  turing_forms = 1 << 8,  ///< Integers, single bits, and f16 at m16n8k8.
  fp8_kind = 1 << 9,      ///< FP8 `mma` can also be spelled with `kind::f8f6f4`.
  tcgen05_integers = 1 << 10,
  cudnn_attention = 1 << 11,  ///< PyTorch prefers it.
};

struct NvidiaGeneration {
  const char* name;
  std::vector<std::string> targets;
  std::vector<std::string> gpus;
  FusedBlock core;
  int features;
  Evidence evidence;
  std::vector<std::string_view> proven;
  std::vector<Board> boards;
  Habits habits = {};

  bool has(int any) const { return (features & any) != 0; }
};

std::vector<NvidiaGeneration> nvidia_generations() {
  constexpr int hopper_mma = turing_forms | ampere_forms | long_f64 | compiled_fp8 | cudnn_attention;
  return {
      {"Volta",
       {"sm_70", "sm_72"},
       {"V100", "V100S", "Titan V", "GV100", "Xavier"},
       volta_block,
       0,
       Evidence::vectors,
       {"mma.m8n8k4.f32.f16.f16.f32", "mma.m8n8k4.f16*"},
       {{"V100", 80}}},
      {"Turing",
       {"sm_75"},
       {"T4", "T4G", "RTX 20xx", "Titan RTX", "Quadro RTX x000", "RTX 8000"},
       ampere_block,
       turing_forms,
       Evidence::vectors,
       {"mma.m16n8k8.f*"},
       {{"T4", 40}}},
      {"Ampere",
       {"sm_80", "sm_86", "sm_87", "sm_88"},
       {"A100",  "A800",     "A2",       "A10",       "A10G",     "A16",      "A30",
        "A40",   "RTX 30xx", "RTX 2050", "RTX Axx00", "RTX A400", "RTX A500", "A2000",
        "A4000", "A4500",    "A5000",    "A5500",     "A6000",    "AX800",    "Orin"},
       ampere_block,
       turing_forms | ampere_forms,
       Evidence::vectors,
       {"mma.m16n8k16.f32.f16.f16.f32", "mma.m16n8k4.f32.tf32*", "mma.m16n8k8.f16*", "mma.m16n8k8.f32.bf16*",
        "mma.m16n8k8.f32.f16*", "mma.m16n8k8.f32.tf32*"},
       {{"A100", 108}, {"A30", 56}, {"A10", 72}, {"A40", 84}, {"A6000", 84}, {"RTX 3090", 82}},
       // Before Hopper, the conversion instruction can only round ties away from zero.
       {.tf32_conversion = Rounding::rna}},
      {"Ada",
       {"sm_89"},
       {"L40S", "L4", "L2", "L20", "L40", "RTX 40xx", "RTX x000 Ada", "RTX 3050 A"},
       ampere_block,
       turing_forms | ampere_forms | narrow_fp8,
       Evidence::vectors,
       {"mma.m16n8k4.f32.tf32*", "mma.m16n8k8.f16*", "mma.m16n8k8.f32.bf16*", "mma.m16n8k8.f32.f16*",
        "mma.m16n8k8.f32.tf32*", "mma.m16n8k32.f16.e4m3.e4m3*", "mma.m16n8k32.f16.e5m2.e5m2*",
        "mma.m16n8k32.f32.e4m3.e4m3*", "mma.m16n8k32.f32.e5m2.e5m2*"},
       {{"L40S", 142}, {"L4", 58}, {"RTX 4090", 128}},
       {.tf32_conversion = Rounding::rna, .fp8_promotion = 128}},
      {"Hopper",
       {"sm_90"},
       {"H100", "H200", "H800", "H20", "GH200"},
       hopper_block,
       hopper_mma | wgmma,
       Evidence::measured,
       {"*"},
       {{"H100", 132}, {"H100 PCIe", 114}, {"H800 PCIe", 114}, {"H20", 78}},
       {.fp8_promotion = 128, .c_epilogue = EpilogueOrder::late_c}},
      {"Blackwell",
       {"sm_100", "sm_101", "sm_110"},
       {"B200", "B100", "GB200", "Thor"},
       hopper_block,
       hopper_mma | fp8_kind | tcgen05 | tcgen05_integers,
       Evidence::vectors,
       {"mma.m16n8k4.f32.tf32*", "mma.m16n8k16.f16.f16*", "mma.m16n8k16.f32.bf16*", "mma.m16n8k16.f32.f16*",
        "mma.m16n8k32.f16.e4m3.e4m3*", "mma.m16n8k32.f16.e5m2.e5m2*", "mma.m16n8k32.f32.e4m3.e4m3*",
        "mma.m16n8k32.f32.e5m2.e5m2*"},
       {{"B200", 148}}},
      {"Blackwell Ultra",
       {"sm_103"},
       {"B300", "GB300"},
       hopper_block,
       hopper_mma | fp8_kind | tcgen05,
       Evidence::reported,
       {},
       {{"B300", 148}}},
      {"RTX Blackwell",
       {"sm_120", "sm_121"},
       {"RTX 50xx", "RTX PRO xx00", "RTX PRO 500", "RTX xx00 PRO", "RTX 6000D", "GB10", "DGX Spark"},
       hopper_block,
       turing_forms | ampere_forms | long_f64 | native_fp8 | fp8_kind | mma_kinds,
       Evidence::vectors,
       {"mma.m16n8k8.f32.tf32*", "mma.m16n8k16.f32.f16*", "mma.m16n8k32.kind::f8f6f4.f32.e3m2.e2m3.f32",
        "mma.m16n8k32.kind::mxf8f6f4.block_scale.scale_vec::1X.f32.e4m3.e3m2.f32.ue8m0",
        "mma.m16n8k64.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3"},
       {{"RTX 5090", 170}, {"RTX PRO 6000", 188}, {"GB10", 48}}},
  };
}

/// `products` is the number that one instruction multiplies.
Model fused_model(const FusedBlock& core, const Format& a, const Format& b, const Format& accumulator,
                  int products) {
  const bool to_f32 = accumulator == f32;
  const bool narrow = to_f32 && core.alignment_bits == narrow_bits;
  return {.a = a,
          .b = b,
          .block_size = std::min(products, core.block_size * 2 / a.bytes()),
          .summation = Fused{core.alignment_bits, to_f32 ? core.f32_floor : core.f16_floor},
          .accumulation = {.format = accumulator,
                           .rounded_to = narrow ? std::optional(Format::ieee(8, narrow_bits)) : std::nullopt,
                           .rounding = to_f32 ? Rounding::rz : Rounding::rne,
                           .overflow = Overflow::infinity,
                           .zero_sign = ZeroSign::positive}};
}

Model compiled_fp8_model(const FusedBlock& core, const Format& a, const Format& b, const Format& accumulator,
                         int products) {
  Model model = fused_model(core, a, b, accumulator, products);
  model.summation = Interleaved{f16, 2, std::get<Fused>(model.summation), model.accumulation.rounding};
  model.accumulation.rounding = Rounding::rne;
  return model;
}

/// From sm_80 on, f16 m8n8k4 is compiled to ordinary f32 arithmetic, in an order of its own for each
/// accumulator.
Model compiled_m8n8k4_model(const Format& accumulator) {
  return {.block_size = 4,
          .summation = accumulator == f32 ? Summation(Sequential{}) : Pairwise{.run = 2},
          .accumulation = {.format = accumulator}};
}

/// PTX's names for the directed roundings of FP64.
constexpr std::pair<Rounding, std::string_view> f64_roundings[] = {
    {Rounding::rne, ""}, {Rounding::rz, ".rz"}, {Rounding::rd, ".rm"}, {Rounding::ru, ".rp"}};

/// The rows that a family of instructions has in common with the others.
class Family {
 public:
  Family(Table& table, PtxFamily family, int m, int n = 8) : table_(table), family_(family), m_(m), n_(n) {}

  /// `k` is that of the dense form; the sparse one covers twice as much.
  void add(int k, bool sparse, Model model, std::string_view qualifiers = "",
           std::string_view suffix = "") const {
    const bool packs_nibbles = model.a.bits() == 4 && (model.a.is_integer() || k == 64);
    const Sparsity sparsity = !sparse           ? Sparsity::dense
                              : model.a == tf32 ? Sparsity::one_of_two
                              : packs_nibbles   ? Sparsity::four_of_eight
                                                : Sparsity::two_of_four;
    if (sparse && model.scaling) model.scaling->block *= 2;
    const Unit unit(model, sparse ? 2 * k : k, sparsity);
    const bool names_c = family_ == PtxFamily::mma || family_ == PtxFamily::wmma;
    std::string name =
        concat(family_, sparse ? ".sp." : ".", family_ == PtxFamily::tcgen05 ? "" : concat("m", m_, "n", n_),
               "k", unit.k, qualifiers, ".", d_format(model.accumulation), ".", ptx_type(model.a), ".",
               ptx_type(model.b), names_c ? concat(".", c_format(model.accumulation)) : "",
               model.scaling ? concat(".", model.scaling->format) : "", suffix);
    if (sparse && model.scaling) return table_.add_assumed(std::move(name), m_, n_, unit);
    table_.add(std::move(name), m_, n_, unit);
  }

  void add_f16(const FusedBlock& core, int k, bool sparse) const {
    for (const Format& accumulator : {f32, f16}) add(k, sparse, fused_model(core, f16, f16, accumulator, k));
  }

  /// The f32 form, with the registers of C or of D in f16.
  void add_half_f16(int k, Model model, std::optional<Format> Accumulation::*registers) const {
    model.accumulation.*registers = f16;
    add(k, false, model);
  }

  /// `k` is that of the 16-bit forms.
  void add_f16_bf16_tf32(const FusedBlock& core, int k, bool sparse) const {
    add_f16(core, k, sparse);
    add(k, sparse, fused_model(core, bf16, bf16, f32, k));
    add(k / 2, sparse, fused_model(core, tf32, tf32, f32, k / 2));
  }

  void add_narrow(const FusedBlock& core, std::initializer_list<Format> formats, bool sparse,
                  std::string_view kind = "") const {
    for (const auto& [a, b] : pairs_of(formats)) {
      for (const Format& accumulator : {f32, f16})
        add(32, sparse, fused_model(core, a, b, accumulator, 32), kind);
    }
  }

  void add_integers(int k, bool sparse,
                    const std::vector<std::pair<Format, Format>>& pairs = pairs_of({s8, u8})) const {
    for (const auto& [a, b] : pairs) {
      Model model = integer_model(a, b, k);
      add(k, sparse, model);
      model.accumulation.overflow = Overflow::saturate;
      add(k, sparse, model, ".satfinite");
    }
  }

  void add_bits(int k, bool with_and, bool with_xor) const {
    Model model = integer_model(b1, b1, k);
    if (with_and) add(k, false, model, "", ".and.popc");
    model.multiplication.exclusive_or = true;
    if (with_xor) add(k, false, model, "", ".xor.popc");
  }

  void add_f64(int k) const {
    Model model = fma_model(f64, {NanRule::propagate, 0xFFF8000000000000});
    for (const auto& [rounding, suffix] : f64_roundings) {
      model.accumulation.rounding = rounding;
      add(k, false, model, "", suffix);
    }
  }

  void add_block_scaled(const FusedBlock& core, bool sparse) const {
    for (const auto& [a, b] : pairs_of({e4m3, e5m2, e3m2, e2m3, e2m1})) {
      Model model = fused_model(core, a, b, f32, 32);
      model.scaling = Scaling{ue8m0, 32};
      add(32, sparse, model, ".kind::mxf8f6f4.block_scale.scale_vec::1X");
    }
    Model fp4 = fused_model(core, e2m1, e2m1, f32, 32);
    fp4.block_size = 64;
    fp4.summation = Grouped{16, {35, -139}};
    fp4.scaling = Scaling{ue8m0, 32};
    add(64, sparse, fp4, ".kind::mxf4.block_scale.scale_vec::2X");
    add(64, sparse, fp4, ".kind::mxf4nvf4.block_scale.scale_vec::2X");
    for (const Format& scale : {ue4m3, ue8m0}) {
      fp4.scaling = Scaling{scale, 16};
      add(64, sparse, fp4, ".kind::mxf4nvf4.block_scale.scale_vec::4X");
    }
  }

 private:
  Table& table_;
  PtxFamily family_;
  int m_;
  int n_;
};

void add_fp8_mma(const Family& mma, const NvidiaGeneration& generation, std::string_view kind) {
  const FusedBlock core = generation.has(narrow_fp8) ? narrowed(generation.core) : generation.core;
  const auto make_model = generation.has(compiled_fp8) ? compiled_fp8_model : fused_model;
  // Those of k = 32 are among the forms that this kind has for every narrow format.
  const bool is_short_only = !kind.empty() && generation.has(mma_kinds);
  for (const auto& [a, b] : pairs_of({e4m3, e5m2})) {
    for (const Format& accumulator : {f32, f16}) {
      mma.add(16, false, make_model(core, a, b, accumulator, 16), kind);
      if (is_short_only) continue;
      const Model model = make_model(core, a, b, accumulator, 32);
      mma.add(32, false, model, kind);
      if (accumulator == f32 || generation.has(native_fp8)) mma.add(32, true, model, kind);
    }
  }
}

void add_m8n8(const Family& small, const NvidiaGeneration& generation) {
  const auto f16_model = [&](const Format& accumulator) {
    return generation.has(ampere_forms) ? compiled_m8n8k4_model(accumulator)
                                        : fused_model(volta_block, f16, f16, accumulator, 4);
  };
  for (const Format& accumulator : {f32, f16}) small.add(4, false, f16_model(accumulator));
  small.add_half_f16(4, f16_model(f32), &Accumulation::addend_format);
  if (!generation.has(turing_forms)) return;
  small.add_integers(16, false);
  small.add_integers(32, false, pairs_of({s4, u4}));
  small.add_bits(128, generation.has(ampere_forms), true);
  if (generation.has(ampere_forms)) small.add_f64(4);
}

void add_m16n8(const Family& mma, const NvidiaGeneration& generation) {
  if (!generation.has(ampere_forms)) {
    if (generation.has(turing_forms)) mma.add_f16(generation.core, 8, false);
    return;
  }
  for (const bool sparse : {false, true}) {
    for (const int k : {8, 16}) mma.add_f16_bf16_tf32(generation.core, k, sparse);
    for (const int k : {16, 32}) mma.add_integers(k, sparse);
    for (const int k : {32, 64}) mma.add_integers(k, sparse, pairs_of({s4, u4}));
    if (!generation.has(mma_kinds)) continue;
    mma.add_narrow(generation.core, {e4m3, e5m2, e3m2, e2m3, e2m1}, sparse, ".kind::f8f6f4");
    mma.add_block_scaled(generation.core, sparse);
  }
  for (const int k : {128, 256}) mma.add_bits(k, true, true);
  if (generation.has(long_f64)) {
    for (const int k : {4, 8, 16}) mma.add_f64(k);
  }
  if (generation.has(native_fp8 | narrow_fp8 | compiled_fp8)) add_fp8_mma(mma, generation, "");
  if (generation.has(fp8_kind)) add_fp8_mma(mma, generation, ".kind::f8f6f4");
}

/// Each is compiled to a chain of the generation's mma. That of tf32 has k = 4, even where a longer exists.
void add_wmma(Table& table, const NvidiaGeneration& generation) {
  const FusedBlock& core = generation.core;
  for (const auto& [m, n] : {std::pair{16, 16}, {32, 8}, {8, 32}}) {
    const Family family(table, PtxFamily::wmma, m, n);
    family.add_f16(core, 16, false);
    for (const auto registers : {&Accumulation::addend_format, &Accumulation::result_format})
      family.add_half_f16(16, fused_model(core, f16, f16, f32, 16), registers);
    if (generation.has(ampere_forms)) family.add(16, false, fused_model(core, bf16, bf16, f32, 16));
    if (generation.has(turing_forms)) family.add_integers(16, false, {{s8, s8}, {u8, u8}});
  }
  if (!generation.has(turing_forms)) return;
  const Family small(table, PtxFamily::wmma, 8);
  small.add_integers(32, false, {{s4, s4}, {u4, u4}});
  small.add_bits(128, generation.has(ampere_forms), true);
  if (!generation.has(ampere_forms)) return;
  Family(table, PtxFamily::wmma, 16, 16).add(8, false, fused_model(core, tf32, tf32, f32, 4));
  small.add_f64(4);
}

void add_wgmma(const Family& family, const FusedBlock& core) {
  for (const bool sparse : {false, true}) {
    family.add_f16_bf16_tf32(core, 16, sparse);
    family.add_narrow(narrowed(core), {e4m3, e5m2}, sparse);
    family.add_integers(32, sparse);
  }
  family.add_bits(256, true, false);
}

void add_tcgen05(const Family& family, const NvidiaGeneration& generation) {
  for (const bool sparse : {false, true}) {
    family.add_f16_bf16_tf32(generation.core, 16, sparse);
    family.add_narrow(generation.core, {e4m3, e5m2, e3m2, e2m3, e2m1}, sparse);
    if (generation.has(tcgen05_integers)) family.add_integers(32, sparse);
    family.add_block_scaled(generation.core, sparse);
  }
}

Architecture entry_of(const NvidiaGeneration& generation) {
  using enum AttentionKernel;
  Architecture entry{generation.name,   Vendor::nvidia,   generation.targets, generation.gpus, {},
                     generation.boards, generation.habits};
  entry.habits.f16_accumulation = true;
  if (generation.has(cudnn_attention)) entry.attention_kernels = {cudnn, flash, efficient};
  if (!generation.has(ampere_forms)) entry.attention_kernels = {efficient};
  entry.has_turing_instructions = generation.has(turing_forms);
  entry.has_profile = generation.evidence == Evidence::measured;
  return entry;
}

}  // namespace

std::vector<Architecture> nvidia_architectures() {
  std::vector<Architecture> all;
  for (const NvidiaGeneration& generation : nvidia_generations()) {
    Table table(entry_of(generation), generation.evidence, generation.proven);
    // The family that the vendor's libraries use comes first.
    if (generation.has(wgmma)) add_wgmma(Family(table, PtxFamily::wgmma, 64), generation.core);
    if (generation.has(tcgen05)) add_tcgen05(Family(table, PtxFamily::tcgen05, 128), generation);
    add_m16n8(Family(table, PtxFamily::mma, 16), generation);
    add_m8n8(Family(table, PtxFamily::mma, 8), generation);
    add_wmma(table, generation);
    all.push_back(table.take());
  }
  return all;
}

}  // namespace tcnum::detail
