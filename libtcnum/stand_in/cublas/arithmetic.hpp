// From cuBLAS's types, modes and environment variables to a request.
#pragma once

#include "stand_in/cublas/handle.hpp"
#include "stand_in/cublas/stored.hpp"
#include "tcnum/request.hpp"

namespace tcnum::detail::cublas {

/// What no measurement vouches for. Each is a sentence, and makes an order an assumed one.
using Doubts = std::vector<std::string>;

/// How a program asks for a product to be computed.
struct Precision {
  Compute compute = Compute::in_32f;
  int math_mode = math::usual;
  EmulationSettings emulation = {};
};

/// What that comes to on this GPU.
struct Arithmetic {
  Request request;
  LibraryCall call;  ///< Only its formats and its ways of accumulating.
  bool emulates_fp64 = false;
  EmulationSettings emulation = {};  ///< With what the environment adds.
  Doubts doubts = {};
};

/// That of the routines whose name gives this type, such as cublasSgemm.
Compute usual_compute(DataType type);

/// The type of alpha and beta.
DataType factor_type(Compute compute, DataType result);

/// Throws for types that do not go together.
Arithmetic choose_arithmetic(const Precision& precision, DataType a, DataType b, DataType result);

/// Under the dynamic mode, a limit or an offset of the program's own changes what the operands need.
bool bends_mantissa_bits(const Arithmetic& arithmetic);
void bend_mantissa_bits(Arithmetic& arithmetic, std::optional<int> needed);

}  // namespace tcnum::detail::cublas
