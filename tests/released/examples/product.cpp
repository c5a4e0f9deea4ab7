// Eigen's matrices, blocks and transposes go in and out without a copy.
#include <Eigen/Core>
#include <iostream>
#include <tcnum/tcnum.hpp>

namespace {

template <class Dense>
auto view_of(Dense&& matrix) {
  auto view = tcnum::view(matrix.data(), matrix.rows(), matrix.cols());
  view.strides = {0, matrix.rowStride(), matrix.colStride()};
  return view;
}

}  // namespace

int main() {
  const Eigen::MatrixXf a = Eigen::MatrixXf::Random(40, 24);
  Eigen::MatrixXf gram(24, 24);
  for (const tcnum::Format& format : {tcnum::bf16, tcnum::f16, tcnum::e4m3}) {
    tcnum::matmul_into(view_of(gram), tcnum::find_instruction("H100", format),
                       {view_of(a.transpose()), view_of(a)});
    std::cout << format << ": relative error " << (gram - a.transpose().lazyProduct(a)).norm() / gram.norm()
              << '\n';
  }
}
