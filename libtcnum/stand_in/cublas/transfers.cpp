// Copies of vectors and matrices between the host and the GPU.
#include <utility>

#include "stand_in/cublas/status.hpp"
#include "stand_in/cudart/memory.hpp"
#include "stand_in/cudart/streams.hpp"

namespace tcnum::detail::cublas {
namespace {

Status transfer(const char* symbol, Index rows, Index columns, Index bytes, const std::byte* from,
                Index from_leading, std::byte* to, Index to_leading) {
  const std::string_view name = symbol;
  const auto direction =
      name.starts_with("cublasSet") ? cudart::Direction::host_to_device : cudart::Direction::device_to_host;
  const auto serve_copy = name.find("Async") == name.npos ? cudart::serve_waiting : cudart::serve_work;
  if (rows < 0 || columns < 0 || bytes <= 0 || from_leading <= 0 || to_leading <= 0)
    return Status::invalid_value;
  if (rows == from_leading && rows == to_leading) rows *= std::exchange(columns, 1);
  const cudart::Status status = serve_copy([&] {
    for (Index j = 0; j < columns; ++j)
      cudart::copy(to + j * to_leading * bytes, from + j * from_leading * bytes, rows * bytes, direction);
  });
  return status == cudart::Status::success ? Status::success : Status::mapping_error;
}

}  // namespace

// The asynchronous ones take a stream last, which makes no difference.
#define TCNUM_TRANSFERS(Int, width, way, manner)                                                          \
  TCNUM_ENTRY Status cublas##way##Vector##manner##width(Int n, Int bytes, const std::byte* x, Int x_step, \
                                                        std::byte* y, Int y_step) {                       \
    return transfer(__func__, 1, n, bytes, x, x_step, y, y_step);                                         \
  }                                                                                                       \
  TCNUM_ENTRY Status cublas##way##Matrix##manner##width(                                                  \
      Int rows, Int columns, Int bytes, const std::byte* a, Int lda, std::byte* b, Int ldb) {             \
    return transfer(__func__, rows, columns, bytes, a, lda, b, ldb);                                      \
  }

TCNUM_BOTH_WIDTHS(TCNUM_TRANSFERS, Set, )
TCNUM_BOTH_WIDTHS(TCNUM_TRANSFERS, Get, )
TCNUM_BOTH_WIDTHS(TCNUM_TRANSFERS, Set, Async)
TCNUM_BOTH_WIDTHS(TCNUM_TRANSFERS, Get, Async)

}  // namespace tcnum::detail::cublas
