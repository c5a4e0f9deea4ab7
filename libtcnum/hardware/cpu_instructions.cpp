// In assembly, so that no compiler flag is needed and no compiler can swap the operands, whose order decides
// a NaN.
#include "hardware/cpu_instructions.hpp"

#include <algorithm>
#include <array>

#include "format/carrier.hpp"
#include "hardware/one_instruction.hpp"
#include "plan/tiles.hpp"

#if defined(__linux__) && defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__linux__) && defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace tcnum::detail {
namespace {

constexpr int cpu_tile_side = CpuTile::side;

#if defined(__linux__) && defined(__x86_64__)

std::array<unsigned, 4> cpuid(unsigned leaf, unsigned subleaf = 0) {
  std::array<unsigned, 4> words{};
  __get_cpuid_count(leaf, subleaf, &words[0], &words[1], &words[2], &words[3]);
  return words;
}

void run_vdpbf16ps(CpuTile& tile) {
  alignas(64) std::uint32_t columns[cpu_tile_side];
  for (int j = 0; j < cpu_tile_side; ++j) columns[j] = tile.b[j][0];
  for (int i = 0; i < cpu_tile_side; ++i) {
    asm volatile(
        "vmovups %[c], %%zmm0; vbroadcastss %[a], %%zmm1; vdpbf16ps %[b], %%zmm1, %%zmm0;"
        "vmovups %%zmm0, %[c]; vzeroupper"
        : [c] "+m"(tile.c[i])
        : [a] "m"(tile.a[i][0]), [b] "m"(columns)
        : "xmm0", "xmm1");
  }
}

/// Three tiles of 16 rows of 64 bytes.
struct alignas(64) TileConfiguration {
  std::uint8_t palette[16] = {1};
  std::uint16_t row_bytes[16] = {64, 64, 64};
  std::uint8_t rows[16] = {16, 16, 16};
};

/// AMX takes B as rows of words, each of which holds a few consecutive k of one column.
void run_amx(CpuTile& tile, auto instruction) {
  static constexpr TileConfiguration configuration;
  for (int i = 0; i < cpu_tile_side; ++i) {
    for (int j = 0; j < i; ++j) std::swap(tile.b[i][j], tile.b[j][i]);
  }
  const long stride = sizeof tile.c[0];
  asm volatile(
      "ldtilecfg %4; tileloadd (%0,%3,1), %%tmm0; tileloadd (%1,%3,1), %%tmm1; tileloadd (%2,%3,1), %%tmm2"
      :
      : "r"(tile.c), "r"(tile.a), "r"(tile.b), "r"(stride), "m"(configuration)
      : "memory");
  instruction();
  asm volatile("tilestored %%tmm0, (%0,%1,1); tilerelease" : : "r"(tile.c), "r"(stride) : "memory");
}

#define TCNUM_AMX_INSTRUCTION(name)                                                             \
  CpuInstruction {                                                                              \
    name, "amx_bf16",                                                                           \
        [](CpuTile& tile) { run_amx(tile, [] { asm volatile(name " %tmm2, %tmm1, %tmm0"); }); } \
  }

std::vector<CpuInstruction> detect_instructions() {
  constexpr unsigned amx_bf16_tile_int8 = 1U << 22 | 1U << 24 | 1U << 25;
  constexpr int request_permission = 0x1023;  // Linux gives a process the tile registers only if it asks.
  constexpr int tile_data = 18;
  std::vector<CpuInstruction> found;
  if ((cpuid(7)[3] & amx_bf16_tile_int8) == amx_bf16_tile_int8 &&
      syscall(SYS_arch_prctl, request_permission, tile_data) == 0) {
    found = {TCNUM_AMX_INSTRUCTION("tdpbf16ps"), TCNUM_AMX_INSTRUCTION("tdpbssd"),
             TCNUM_AMX_INSTRUCTION("tdpbsud"), TCNUM_AMX_INSTRUCTION("tdpbusd"),
             TCNUM_AMX_INSTRUCTION("tdpbuud")};
  }
  if (__builtin_cpu_supports("avx512bf16")) found.push_back({"vdpbf16ps", "avx512_bf16", run_vdpbf16ps});
  return found;
}

std::string detect_name() {
  const std::array brand{cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004), std::array<unsigned, 4>{}};
  const unsigned signature = cpuid(1)[0];
  return concat(trimmed(reinterpret_cast<const char*>(brand.data())), " (family ",
                (signature >> 8 & 15) + (signature >> 20 & 255), ", model ",
                (signature >> 4 & 15) | (signature >> 12 & 0xF0), ")");
}

#elif defined(__linux__) && defined(__aarch64__)

using Quad = std::array<std::uint32_t, 4>;

// The encodings with v0, v1 and v2, which an assembler takes whatever it is set for.
constexpr std::uint32_t bfdot = 0x6E42FC20;
constexpr std::uint32_t bfmmla = 0x6E42EC20;
constexpr std::uint64_t fpcr_ebf = 1 << 13;

template <std::uint32_t instruction>
Quad run_on_quads(std::uint64_t fpcr, const Quad& a, const Quad& b, Quad c) {
  std::uint64_t saved = 0;
  asm volatile(
      "mrs %[saved], fpcr\n msr fpcr, %[fpcr]\n ldr q0, %[c]\n ldr q1, %[a]\n ldr q2, %[b]\n"
      ".inst %c[instruction]\n str q0, %[c]\n msr fpcr, %[saved]"
      : [c] "+Q"(c), [saved] "=&r"(saved)
      : [a] "Q"(a), [b] "Q"(b), [fpcr] "r"(fpcr), [instruction] "i"(instruction)
      : "v0", "v1", "v2");
  return c;
}

/// Each instruction gives two outputs of each of two rows.
template <std::uint32_t instruction, std::uint64_t fpcr>
void run_arm(CpuTile& tile) {
  auto& [a, b, c] = tile;
  for (int i = 0; i < cpu_tile_side; i += 2) {
    for (int j = 0; j < cpu_tile_side; j += 2) {
      const Quad rows = instruction == bfmmla ? Quad{a[i][0], a[i][1], a[i + 1][0], a[i + 1][1]}
                                              : Quad{a[i][0], a[i][0], a[i + 1][0], a[i + 1][0]};
      const Quad columns = instruction == bfmmla ? Quad{b[j][0], b[j][1], b[j + 1][0], b[j + 1][1]}
                                                 : Quad{b[j][0], b[j + 1][0], b[j][0], b[j + 1][0]};
      const Quad d = run_on_quads<instruction>(fpcr, rows, columns,
                                               {c[i][j], c[i][j + 1], c[i + 1][j], c[i + 1][j + 1]});
      for (int n = 0; n < 4; ++n) c[i + n / 2][j + n % 2] = d[n];
    }
  }
}

/// The bit reads as zero where the mode does not exist. QEMU has the mode, but does not announce it.
bool keeps_ebf() {
  std::uint64_t saved = 0;
  std::uint64_t kept = fpcr_ebf;
  asm volatile("mrs %0, fpcr\n msr fpcr, %1\n mrs %1, fpcr\n msr fpcr, %0" : "=&r"(saved), "+r"(kept));
  return (kept & fpcr_ebf) != 0;
}

std::vector<CpuInstruction> detect_instructions() {
  constexpr unsigned long hwcap2_bf16 = 1UL << 14;
  std::vector<CpuInstruction> found;
  if ((getauxval(AT_HWCAP2) & hwcap2_bf16) != 0)
    found = {{"bfmmla", "armv8.6", run_arm<bfmmla, 0>}, {"bfdot", "armv8.6", run_arm<bfdot, 0>}};
  if (!found.empty() && keeps_ebf()) {
    found.push_back({"bfmmla.ebf", "armv8.6", run_arm<bfmmla, fpcr_ebf>});
    found.push_back({"bfdot.ebf", "armv8.6", run_arm<bfdot, fpcr_ebf>});
  }
  return found;
}

std::string detect_name() { return "AArch64"; }

#else

std::vector<CpuInstruction> detect_instructions() { return {}; }
std::string detect_name() { return "which runs no Linux on x86-64 or AArch64"; }

#endif

/// Copies rows of a view, whose axes of length 1 repeat, to the starts of a tile's lines.
void fill_lines(std::uint32_t (&lines)[cpu_tile_side][cpu_tile_side], MatrixView from, const Position& first,
                const Shape& part) {
  if (from.shape.batches == 1) from.strides.batch = 0;
  if (from.shape.rows == 1) from.strides.row = 0;
  if (from.shape.columns == 1) from.strides.column = 0;
  for (Index i = 0; i < part.rows; ++i) {
    from.with_word([&](auto word) {
      auto* const line = reinterpret_cast<std::byte*>(lines[i]);
      read_row(from, {first.batch, first.row + i, first.column}, part.columns,
               [&](Index j, Code code) { std::memcpy(line + j * sizeof word, &code, sizeof word); });
    });
  }
}

}  // namespace

std::span<const CpuInstruction> cpu_instructions() {
  static const std::vector<CpuInstruction> all = detect_instructions();
  return all;
}

const CpuInstruction* find_cpu_instruction(std::string_view name) {
  const auto all = cpu_instructions();
  const auto found = std::ranges::find(all, name, &CpuInstruction::name);
  return found != all.end() ? &*found : nullptr;
}

Matrix run_cpu_instruction(const Instruction& row, const Operands& operands) {
  const CpuInstruction& instruction = *find_cpu_instruction(row.name);
  Matrix d(row.model.accumulation.format, check_one_instruction(row, operands));
  if (d.shape().size() == 0) return d;
  const MutableMatrixView results = d.mutable_view();
  const Tiles tiles(d.shape(), {1, cpu_tile_side, cpu_tile_side});
  for (Index n = 0; n < tiles.count(); ++n) {
    const Position origin = tiles[n].origin;
    const Shape part = tiles[n].shape;
    CpuTile tile{};
    fill_lines(tile.a, operands.a, {origin.batch, origin.row, 0}, {1, part.rows, row.k});
    fill_lines(tile.b, operands.b.transposed(), {origin.batch, origin.column, 0}, {1, part.columns, row.k});
    if (operands.c) fill_lines(tile.c, *operands.c, origin, part);
    instruction.run(tile);
    for (Index i = 0; i < part.rows; ++i)
      write_row(results, {origin.batch, origin.row + i, origin.column}, part.columns,
                [&](Index j) { return tile.c[i][j]; });
  }
  return d;
}

std::string processor_name() { return detect_name(); }

}  // namespace tcnum::detail
