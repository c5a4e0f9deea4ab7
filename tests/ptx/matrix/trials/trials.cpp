#include "ptx/matrix/trials/trials.hpp"

#include "support/text.hpp"

namespace tcnum::test {

Bytes hostile_codes(Random& random, const Format& format, std::size_t bytes, Hostility hostility) {
  const auto draw = [&]() -> Code {
    const Code bits = random.bits();
    if (format.is_integer() || format.bits() < 8 || hostility == Hostility::any_bits) return bits;
    const int shift = format.fraction_bits + format.padding_bits;
    const Code top = (Code{1} << format.exponent_bits) - 1;
    const Code sign = bits & format.sign_mask();
    if (hostility == Hostility::special && random.one_in(24)) {
      const Code beyond = format.max_code() + (Code{1} << format.padding_bits);
      return sign | random.pick<Code>(
                        {0, 0, 1, format.max_code(), beyond, beyond | (bits & ((Code{1} << shift) - 1))});
    }
    // Products of the tiny and the huge lie near the ends of a like accumulator's range.
    const int centre = hostility == Hostility::tiny   ? format.bias / 2 - 3
                       : hostility == Hostility::huge ? format.bias * 3 / 2 - 2
                                                      : format.bias;
    const auto exponent = static_cast<Code>(std::max(0, centre + random.between(-3, 3)));
    const bool is_subnormal = hostility == Hostility::tiny && random.one_in(2);
    return (bits & ~(top << shift)) | (is_subnormal ? 0 : exponent << shift);
  };
  Bytes codes(bytes);
  const MutableMatrixView all = view(codes.data(), 1, std::ssize(codes) / format.bytes(), format);
  for_each_position(all.shape, [&](const Position& at) { all.set_code(at, draw()); });
  return codes;
}

MatrixTrial gemm_trial(const std::string& ptx, const std::string& kernel, int m, int n, int k) {
  Random random("gemm");
  const bool is_wmma = kernel == "gemm_wmma";
  const int tile = is_wmma ? 32 : 128;
  const auto operand = [&](int lines) {
    return hostile_codes(random, bf16, std::size_t{2} * lines * k, Hostility::moderate);
  };
  return {kernel,
          ptx,
          kernel,
          {static_cast<unsigned>(n / tile), static_cast<unsigned>(m / tile)},
          {kernel == "gemm_wgmma" ? 256U : 128U},
          is_wmma ? 0U : 1U << 16,
          {operand(m), operand(n)},
          std::size_t{4} * m * n,
          {n, k}};
}

std::vector<MatrixTrial> kernel_trials(const std::string& ptx) {
  std::vector<MatrixTrial> trials;
  for (const char* kernel : {"gemm_wmma", "gemm_mma", "gemm_wgmma"})
    trials.push_back(gemm_trial(ptx, kernel, 128, 256, 192));
  constexpr std::size_t elements = std::size_t{192} * 64;
  Random random("attention");
  const auto operand = [&] { return hostile_codes(random, bf16, 2 * elements, Hostility::moderate); };
  trials.push_back(
      {"attention", ptx, "attention", {3}, {128}, 0, {operand(), operand(), operand()}, 4 * elements});
  return trials;
}

std::string hash_of(const Bytes& bytes) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const std::byte byte : bytes) hash = (hash ^ std::to_integer<std::uint64_t>(byte)) * 0x100000001B3;
  return to_hex(f64, hash);
}

}  // namespace tcnum::test
