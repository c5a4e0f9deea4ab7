// An H100 truncates, so a long sum of positive terms comes out low. Would rounding to nearest cure that?
#include <iostream>
#include <tcnum/tcnum.hpp>
#include <vector>

int main() {
  const tcnum::Unit h100 = tcnum::find_instruction("H100", tcnum::f16);
  tcnum::Unit nearest = h100;
  nearest.model.accumulation.rounding = tcnum::Rounding::rne;
  std::get<tcnum::Fused>(nearest.model.summation).alignment_rounding = tcnum::Rounding::rne;

  const tcnum::Index k = 4096;
  std::vector<double> x(k);
  for (tcnum::Index i = 0; i < k; ++i) x[i] = 1 + static_cast<double>(i % 997) / 997;
  const tcnum::Operands operands{tcnum::view(x.data(), 1, k), tcnum::view(x.data(), k, 1)};

  std::cout << "H100     " << tcnum::matmul(h100, operands) << '\n'
            << "nearest  " << tcnum::matmul(nearest, operands) << '\n'
            << "exact    " << tcnum::matmul(tcnum::correctly_rounded(tcnum::f16, k), operands) << '\n';
}
