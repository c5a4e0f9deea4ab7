#include <algorithm>

#include "catalog/rows.hpp"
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
  mma_kinds = 1 << 7,  ///< FP6, FP4 and block scales through `mma`.
};

struct NvidiaGeneration {
  const char* name;
  std::vector<std::string> targets;
  std::vector<std::string> gpus;
  FusedBlock core;
  int features;
  Evidence evidence;
  std::vector<std::string_view> proven;
};

std::vector<NvidiaGeneration> nvidia_generations() {
  return {
      {"Volta",
       {"sm_70", "sm_72"},
       {"V100", "V100S", "Titan V", "GV100"},
       volta_block,
       0,
       Evidence::vectors,
       {"mma.m8n8k4.f*"}},
      {"Turing",
       {"sm_75"},
       {"T4", "RTX 20xx", "Titan RTX", "Quadro RTX x000"},
       ampere_block,
       0,
       Evidence::vectors,
       {"mma.m16n8k8.f*"}},
      {"Ampere",
       {"sm_80", "sm_86", "sm_87"},
       {"A100", "A800", "A2", "A10", "A10G", "A16", "A30", "A40", "RTX 30xx", "RTX 2050", "RTX Axx00"},
       ampere_block,
       ampere_forms,
       Evidence::vectors,
       {"mma.m16n8k16.f32.f16.f16.f32", "mma.m16n8k4.f32.tf32*", "mma.m16n8k8.f16*", "mma.m16n8k8.f32.bf16*",
        "mma.m16n8k8.f32.f16*"}},
      {"Ada",
       {"sm_89"},
       {"L40S", "L4", "L20", "L40", "RTX 40xx", "RTX x000 Ada"},
       ampere_block,
       ampere_forms | narrow_fp8,
       Evidence::vectors,
       {"mma.m16n8k4.f32.tf32*", "mma.m16n8k8.f16*", "mma.m16n8k8.f32.bf16*", "mma.m16n8k8.f32.f16*",
        "mma.m16n8k32.f16.e4m3.e4m3*", "mma.m16n8k32.f16.e5m2.e5m2*", "mma.m16n8k32.f32.e4m3.e4m3*",
        "mma.m16n8k32.f32.e5m2.e5m2*"}},
      {"Hopper",
       {"sm_90"},
       {"H100", "H200", "H800", "H20", "GH200"},
       hopper_block,
       ampere_forms | long_f64 | compiled_fp8 | wgmma,
       Evidence::measured,
       {"*"}},
      {"Blackwell",
       {"sm_100", "sm_103"},
       {"B200", "B100", "GB200", "B300", "GB300"},
       hopper_block,
       ampere_forms | long_f64 | compiled_fp8 | tcgen05,
       Evidence::vectors,
       {"mma.m16n8k4.f32.tf32*", "mma.m16n8k16.f16.f16*", "mma.m16n8k16.f32.bf16*", "mma.m16n8k16.f32.f16*",
        "mma.m16n8k32.f16.e4m3.e4m3*", "mma.m16n8k32.f16.e5m2.e5m2*", "mma.m16n8k32.f32.e4m3.e4m3*",
        "mma.m16n8k32.f32.e5m2.e5m2*"}},
      {"RTX Blackwell",
       {"sm_120", "sm_121"},
       {"RTX 50xx", "RTX PRO xx00", "RTX PRO 500", "RTX xx00 PRO", "GB10", "DGX Spark"},
       hopper_block,
       ampere_forms | long_f64 | native_fp8 | mma_kinds,
       Evidence::vectors,
       {"mma.m16n8k16.f32.f16*", "mma.m16n8k32.kind::f8f6f4.f32.e3m2.e2m3.f32",
        "mma.m16n8k32.kind::mxf8f6f4.block_scale.scale_vec::1X.f32.e4m3.e3m2.f32.ue8m0",
        "mma.m16n8k64.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3"}},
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

/// The spelling of one family of instructions, and the rows that it has in common with the others.
class Family {
 public:
  Family(Table& table, std::string_view name, int m, int n = 8) : table_(table), name_(name), m_(m), n_(n) {}

  /// `k` is that of the dense form; the sparse one covers twice as much.
  void add(int k, bool sparse, const Model& model, std::string_view qualifiers = "") const {
    const Sparsity sparsity = !sparse           ? Sparsity::dense
                              : model.a == tf32 ? Sparsity::one_of_two
                                                : Sparsity::two_of_four;
    const Unit unit(model, sparse ? 2 * k : k, sparsity);
    const Format& accumulator = model.accumulation.format;
    table_.add(concat(name_, sparse ? ".sp." : ".", name_ == "tcgen05" ? "" : concat("m", m_, "n", n_), "k",
                      unit.k, qualifiers, ".", accumulator, ".", model.a, ".", model.b,
                      name_ == "mma" || name_ == "wmma" ? concat(".", accumulator) : "",
                      model.scaling ? concat(".", model.scaling->format) : ""),
               m_, n_, unit);
  }

  void add_f16(const FusedBlock& core, int k, bool sparse) const {
    for (const Format& accumulator : {f32, f16}) add(k, sparse, fused_model(core, f16, f16, accumulator, k));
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
      Model model{.a = a,
                  .b = b,
                  .block_size = k,
                  .summation = Exact{},
                  .accumulation = {.format = s32, .overflow = Overflow::wrap}};
      add(k, sparse, model);
      model.accumulation.overflow = Overflow::saturate;
      add(k, sparse, model, ".satfinite");
    }
  }

  void add_f64(int k) const { add(k, false, fma_model(f64, {NanRule::propagate, 0xFFF8000000000000})); }

  void add_block_scaled(const FusedBlock& core) const {
    for (const auto& [a, b] : pairs_of({e4m3, e5m2, e3m2, e2m3, e2m1})) {
      Model model = fused_model(core, a, b, f32, 32);
      model.scaling = Scaling{ue8m0, 32};
      add(32, false, model, ".kind::mxf8f6f4.block_scale.scale_vec::1X");
    }
    Model fp4 = fused_model(core, e2m1, e2m1, f32, 32);
    fp4.block_size = 64;
    fp4.summation = Grouped{16, {35, -139}};
    fp4.scaling = Scaling{ue8m0, 32};
    add(64, false, fp4, ".kind::mxf4.block_scale.scale_vec::2X");
    add(64, false, fp4, ".kind::mxf4nvf4.block_scale.scale_vec::2X");
    fp4.scaling = Scaling{ue4m3, 16};
    add(64, false, fp4, ".kind::mxf4nvf4.block_scale.scale_vec::4X");
  }

 private:
  Table& table_;
  std::string_view name_;
  int m_;
  int n_;
};

void add_fp8_mma(const Family& mma, const NvidiaGeneration& generation) {
  const FusedBlock core =
      (generation.features & narrow_fp8) != 0 ? narrowed(generation.core) : generation.core;
  const auto make_model = (generation.features & compiled_fp8) != 0 ? compiled_fp8_model : fused_model;
  for (const auto& [a, b] : pairs_of({e4m3, e5m2})) {
    for (const Format& accumulator : {f32, f16}) {
      for (const int k : {16, 32}) mma.add(k, false, make_model(core, a, b, accumulator, k));
    }
    mma.add(32, true, make_model(core, a, b, f32, 32));
  }
}

void add_mma(Table& table, const NvidiaGeneration& generation) {
  const Family small(table, "mma", 8);
  const Family mma(table, "mma", 16);
  const auto has = [&](int features) { return (generation.features & features) != 0; };
  if (!has(ampere_forms)) {
    small.add_f16(volta_block, 4, false);
    if (generation.core.block_size == volta_block.block_size) return;
    mma.add_f16(generation.core, 8, false);
    small.add_integers(16, false);
    return;
  }
  for (const bool sparse : {false, true}) {
    for (const int k : {8, 16}) mma.add_f16_bf16_tf32(generation.core, k, sparse);
    for (const int k : {16, 32}) mma.add_integers(k, sparse);
    if (has(mma_kinds))
      mma.add_narrow(generation.core, {e4m3, e5m2, e3m2, e2m3, e2m1}, sparse, ".kind::f8f6f4");
  }
  for (const Format& accumulator : {f32, f16}) small.add(4, false, compiled_m8n8k4_model(accumulator));
  small.add_integers(16, false);
  small.add_f64(4);
  if (has(long_f64)) {
    for (const int k : {4, 8, 16}) mma.add_f64(k);
  }
  if (has(native_fp8 | narrow_fp8 | compiled_fp8)) add_fp8_mma(mma, generation);
  if (has(mma_kinds)) mma.add_block_scaled(generation.core);
}

/// Each is compiled to a chain of the generation's mma. That of tf32 has k = 4, even where a longer exists.
void add_wmma(Table& table, const NvidiaGeneration& generation) {
  const FusedBlock& core = generation.core;
  const bool has_ampere_forms = (generation.features & ampere_forms) != 0;
  const bool has_integers = core.block_size != volta_block.block_size;
  for (const auto& [m, n] : {std::pair{16, 16}, {32, 8}, {8, 32}}) {
    const Family family(table, "wmma", m, n);
    family.add_f16(core, 16, false);
    if (has_ampere_forms) family.add(16, false, fused_model(core, bf16, bf16, f32, 16));
    if (has_integers) family.add_integers(16, false, {{s8, s8}, {u8, u8}});
  }
  constexpr Format s4 = Format::integer(4, true);
  constexpr Format u4 = Format::integer(4, false);
  if (has_integers) Family(table, "wmma", 8).add_integers(32, false, {{s4, s4}, {u4, u4}});
  if (!has_ampere_forms) return;
  Family(table, "wmma", 16, 16).add(8, false, fused_model(core, tf32, tf32, f32, 4));
  Family(table, "wmma", 8).add_f64(4);
}

/// wgmma and tcgen05, which read their operands from shared memory.
void add_asynchronous(const Family& family, const FusedBlock& core, const FusedBlock& narrow_block,
                      std::initializer_list<Format> narrow) {
  for (const bool sparse : {false, true}) {
    family.add_f16_bf16_tf32(core, 16, sparse);
    family.add_narrow(narrow_block, narrow, sparse);
    family.add_integers(32, sparse);
  }
}

}  // namespace

std::vector<Architecture> nvidia_architectures() {
  std::vector<Architecture> all;
  for (const NvidiaGeneration& generation : nvidia_generations()) {
    Table table({generation.name, Vendor::nvidia, generation.targets, generation.gpus, {}},
                generation.evidence, generation.proven);
    const FusedBlock& core = generation.core;
    // The family that the vendor's libraries use comes first.
    if ((generation.features & wgmma) != 0)
      add_asynchronous(Family(table, "wgmma", 64), core, narrowed(core), {e4m3, e5m2});
    if ((generation.features & tcgen05) != 0) {
      const Family family(table, "tcgen05", 128);
      add_asynchronous(family, core, core, {e4m3, e5m2, e3m2, e2m3, e2m1});
      family.add_block_scaled(core);
    }
    add_mma(table, generation);
    add_wmma(table, generation);
    all.push_back(table.take());
  }
  return all;
}

}  // namespace tcnum::detail
