// Calls into each component, so that all their dependencies must link.
#include <tcnum/accuracy.hpp>
#include <tcnum/device.hpp>
#include <tcnum/matrix_file.hpp>

int main() {
  const tcnum::Matrix a = tcnum::read_matrix("[1 2; 3 4]", tcnum::f16);
  const bool squares = tcnum::exact_product({a, a}).value({0, 1, 1}) == 22;
  return squares && tcnum::has_ptx(tcnum::find_instruction("H100", tcnum::f16)) ? 0 : 1;
}
