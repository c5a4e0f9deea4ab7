#include <iostream>
#include <tcnum/tcnum.hpp>

int main() {
  const float a[] = {1.0F, 0.1F, 0.01F, 3.0F, 0.3F, 0.03F}, b[] = {1.0F, 0.7F, 0.007F};
  const auto& h100 = tcnum::find_instruction("H100", tcnum::f16);
  std::cout << tcnum::matmul(h100, {tcnum::view(a, 2, 3), tcnum::view(b, 3, 1)}) << '\n';
}
