#include "published_errors.hpp"

#include <cmath>
#include <sstream>

#include "tcnum/accuracy.hpp"
#include "tcnum/matmul.hpp"
#include "tcnum/matrix_file.hpp"

namespace tcnum::test {

std::string PublishedError::error_on(const Unit& unit) const {
  // python/tests/curand.py draws these.
  const Matrix lines =
      MatrixFile(TCNUM_DATA_DIR "/../tests/check/verify/worst-dots.npz:k" + std::to_string(k)).read().matrix;
  const Operands dot{lines.view().slice({}, {1, 1, k}),
                     lines.view().slice({0, 1, 0}, {1, 1, k}).transposed()};
  const double exact = exact_product(dot).value({});
  Schedule schedule;
  schedule.convert = find_architecture(gpu).habits.tf32_conversion;
  schedule.split_k_size = split_k_size;
  const double d = matmul(unit, dot, schedule).value({});
  std::ostringstream text;
  text << std::scientific << static_cast<float>(std::fabs((d - exact) / exact));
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
