#include "published_errors.hpp"

#include <array>
#include <cmath>
#include <map>
#include <sstream>
#include <vector>

#include "tcnum/accuracy.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum::test {
namespace {

/// Marsaglia's xorwow, as cuRAND seeds it and cuts it into subsequences of 2^67 numbers.
class Xorwow {
 public:
  explicit Xorwow(std::uint32_t seed) {
    const std::uint32_t low = 1099087573U * (seed ^ 0xAAD26B49U);
    const std::uint32_t high = 2591861531U * 0xF7DCEFDDU;
    start_ = {123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low};
    counter_ = 6615241 + low + high;

    Jump jump{};
    for (std::size_t bit = 0; bit < jump.size(); ++bit) {
      jump[bit][bit / 32] = 1U << bit % 32;
      jump[bit] = step(jump[bit]);
    }
    for (int doubling = 0; doubling < 67 + 32; ++doubling) {
      if (doubling >= 67) jumps_.push_back(jump);
      const Jump once = jump;
      for (State& image : jump) image = after(once, image);
    }
  }

  /// The first numbers, in (0, 1], of `count` subsequences that lie 2^stride_bits apart.
  std::vector<double> uniforms(Index first, std::size_t stride_bits, Index count) const {
    State state = start_;
    for (std::size_t bit = 0; bit < jumps_.size(); ++bit) {
      if ((first >> bit & 1) != 0) state = after(jumps_[bit], state);
    }
    std::vector<double> numbers;
    for (; std::ssize(numbers) < count; state = after(jumps_[stride_bits], state)) {
      const std::uint64_t low = step(state).back() + counter_ + 362437;
      const std::uint64_t high = step(step(state)).back() + counter_ + 2 * 362437;
      numbers.push_back(static_cast<double>(low ^ high << 21) * 0x1p-53 + 0x1p-54);
    }
    return numbers;
  }

 private:
  using State = std::array<std::uint32_t, 5>;
  using Jump = std::array<State, 160>;  ///< Steps are linear, so this holds what becomes of each bit.

  static State step(const State& x) {
    const std::uint32_t t = x[0] ^ x[0] >> 2;
    return {x[1], x[2], x[3], x[4], x[4] ^ x[4] << 4 ^ t ^ t << 1};
  }

  static State after(const Jump& jump, const State& state) {
    State sum{};
    for (std::size_t bit = 0; bit < jump.size(); ++bit) {
      if ((state[bit / 32] >> bit % 32 & 1) == 0) continue;
      for (std::size_t word = 0; word < sum.size(); ++word) sum[word] ^= jump[bit][word];
    }
    return sum;
  }

  State start_{};
  std::uint32_t counter_ = 0;
  std::vector<Jump> jumps_;
};

struct WorstDot {
  Matrix a;
  Matrix b;
  double exact = 0;
};

/// A and B are stored by columns, and each element has a subsequence of its own.
WorstDot worst_dot(Index k, Index row, Index column) {
  static const Xorwow generator(123456);
  const std::vector<double> a = generator.uniforms(row, 10, k);
  const std::vector<double> b = generator.uniforms(column * k, 0, k);
  WorstDot dot{Matrix(f32, {1, 1, k}), Matrix(f32, {1, k, 1})};
  for (Index n = 0; n < k; ++n) {
    dot.a.set_code({0, 0, n}, from_double(f32, static_cast<float>(a[n]) - 0.5));
    dot.b.set_code({0, n, 0}, from_double(f32, static_cast<float>(b[n]) - 0.5));
  }
  dot.exact = exact_product({dot.a, dot.b}).value({});
  return dot;
}

}  // namespace

std::string PublishedError::error_on(const Unit& unit) const {
  // Rounding the operands to tf32 alone puts the error of each well above that of any other output.
  static const std::map<Index, WorstDot> dots{
      {1024, worst_dot(1024, 720, 390)}, {2048, worst_dot(2048, 511, 48)}, {4096, worst_dot(4096, 258, 678)}};
  const WorstDot& dot = dots.at(k);
  Schedule schedule;
  schedule.convert = find_architecture(gpu).habits.tf32_conversion;
  schedule.split_k_size = split_k_size;
  const double d = matmul(unit, {dot.a, dot.b}, schedule).value({});
  std::ostringstream text;
  text << std::scientific << static_cast<float>(std::fabs((d - dot.exact) / dot.exact));
  return text.str();
}

std::span<const PublishedError> published_errors() {
  static constexpr PublishedError all[] = {
      {"A100", 1024, "5.615853e+02"},       {"A100", 2048, "3.782810e+04", 704},
      {"A100", 4096, "8.765578e+01", 1376}, {"RTX 4090", 1024, "5.615853e+02"},
      {"RTX 4090", 2048, "3.774305e+04"},   {"RTX 4090", 4096, "8.763274e+01"},
      {"GH200", 1024, "5.620957e+02"},      {"GH200", 2048, "3.773805e+04"},
      {"GH200", 4096, "8.791944e+01"},      {"RTX 5080", 1024, "5.620957e+02"},
      {"RTX 5080", 2048, "3.773805e+04"},   {"RTX 5080", 4096, "8.791944e+01"}};
  return all;
}

}  // namespace tcnum::test
