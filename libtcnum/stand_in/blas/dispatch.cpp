#include "stand_in/blas/dispatch.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>

#include "stand_in/blas/level3.hpp"
#include "stand_in/blas/libraries.hpp"
#include "tcnum/blas.hpp"

namespace tcnum::detail::blas {
namespace {

/// A routine of the BLAS has no way to fail, and a wrong result must not pass for a right one.
[[noreturn]] void stop(const std::string& message) {
  std::fprintf(stderr, "tcnum: %s\n", message.c_str());
  std::fflush(nullptr);
  std::_Exit(2);
}

/// Null if none were given. They are never destroyed, as other threads may multiply while the process ends.
const BlasOptions* given_options() {
  static const BlasOptions* const options = []() -> const BlasOptions* {
    const char* const line = std::getenv(blas_options_variable);
    if (line == nullptr) {
      std::fprintf(stderr, "tcnum: %s is not set, so nothing is emulated; see `tcnum run --help`\n",
                   blas_options_variable);
      return nullptr;
    }
    if (const char* const problem = tcnum_blas_check(line))
      stop(concat(blas_options_variable, ": ", problem));
    return new BlasOptions(line);
  }();
  return options;
}

BlasCounts unread_counts;

/// Those of the file, or else some that nobody reads. A program may outlive the one that counts for it.
BlasCounts& shared_counts() {
  static BlasCounts* const counts = [] {
    const char* const path = std::getenv(blas_counts_variable);
    const int file = path != nullptr ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0) return &unread_counts;
    void* const memory = lseek(file, 0, SEEK_END) == sizeof(BlasCounts)
                             ? mmap(nullptr, sizeof(BlasCounts), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                             : MAP_FAILED;
    close(file);
    auto* const mapped = static_cast<BlasCounts*>(memory);
    return memory != MAP_FAILED && mapped->version == unread_counts.version ? mapped : &unread_counts;
  }();
  return *counts;
}

void count(std::uint64_t BlasCounts::*field, std::uint64_t amount = 1) {
  std::atomic_ref(shared_counts().*field).fetch_add(amount, std::memory_order_relaxed);
}

void count_fixed_point(const FixedPointProduct& product) {
  count(&BlasCounts::fixed_point_products);
  count(&BlasCounts::fp64_products, product.is_in_fp64 ? 1 : 0);
  count(&BlasCounts::assumed_products, product.is_assumed ? 1 : 0);
  if (product.mantissa_bits < 0) return;
  const auto bits = static_cast<std::uint64_t>(product.mantissa_bits);
  const auto extend = [&](std::uint64_t& end, auto is_beyond) {
    const std::atomic_ref shared(end);
    for (std::uint64_t seen = shared; seen == 0 || is_beyond(bits, seen);) {
      if (shared.compare_exchange_weak(seen, bits)) return;
    }
  };
  extend(shared_counts().fewest_mantissa_bits, std::less{});
  extend(shared_counts().most_mantissa_bits, std::greater{});
}

void note_file(BlasCounts::File& text, const std::string& path) {
  if (char none = 0; !path.empty() && std::atomic_ref(text[0]).compare_exchange_strong(none, path[0]))
    path.copy(text, sizeof text - 1);
}

/// This runs as the process starts and ends too, since such libraries may never cause a call.
[[gnu::destructor]] void note_libraries() {
  BlasCounts& counts = shared_counts();
  if (&counts == &unread_counts) return;
  note_file(counts.closed_lapack, find_closed_lapack());
  note_file(counts.closed_kernels, find_closed_kernels());
  note_file(counts.blas, find_blas());
}

[[gnu::constructor]] void note_process() {
  count(&BlasCounts::processes);
  note_libraries();
}

/// Where no summary will say so.
void warn_of_lost_operands(const Entry& entry, const Tally& tally) {
  static std::atomic_flag has_warned;
  if (tally.overflowed + tally.flushed == 0 || &shared_counts() != &unread_counts ||
      has_warned.test_and_set())
    return;
  const std::string text = concat("of the ", tally.operands, " operands in a call of ", entry.symbol, ", ",
                                  tally.overflowed, " are beyond the unit's range and ", tally.flushed,
                                  " became zero; later calls are not reported");
  std::fprintf(stderr, "tcnum: warning: %s\n", text.c_str());
}

void warn_of_spoilt_sums(const Entry& entry, const SpoiltSums& spoilt) {
  static std::atomic_flag has_warned;
  if (!spoilt.any() || &shared_counts() != &unread_counts || has_warned.test_and_set()) return;
  const std::string text =
      concat("under ozaki2, ", spoilt.wrapped, " sums in a call of ", entry.symbol, " wrap, and ",
             spoilt.coarse, " lose 10 bits or more; use ozaki2-accurate; later calls are not reported");
  std::fprintf(stderr, "tcnum: warning: %s\n", text.c_str());
}

template <class Integer>
void call_xerbla(void* handler, const Entry& entry, Integer place) {
  if (entry.is_cblas) {
    // Netlib's handlers would renumber the arguments of a row-major call, and these have their true places.
    if (void* const is_row_major = find_anywhere("RowMajorStrg")) *static_cast<int*>(is_row_major) = 0;
    return reinterpret_cast<void (*)(Integer, const char*, const char*, ...)>(handler)(
        place, concat("cblas_", entry.routine).c_str(), "");
  }
  std::string name = entry.routine;
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::toupper(letter); });
  name.resize(6, ' ');
  reinterpret_cast<void (*)(const char*, const Integer*, std::size_t)>(handler)(name.c_str(), &place,
                                                                                name.size());
}

void report_invalid(const Entry& entry, int place) {
  void* const handler = find_anywhere(entry.handler);
  if (handler == nullptr) stop(concat("argument ", place, " of ", entry.symbol, " is invalid"));
  entry.integer_bytes == 8 ? call_xerbla<std::int64_t>(handler, entry, place)
                           : call_xerbla(handler, entry, place);
}

}  // namespace

void* Entry::find_real() {
  if (real == nullptr) real = find_in_libraries(symbol);
  if (real == nullptr) {
    stop(concat("a call of ", symbol,
                " is not to be emulated, but no other library has that routine; link a BLAS "
                "after this one with -Wl,--no-as-needed, or emulate every call with --min-size 0"));
  }
  return real;
}

Route route(Entry& entry, const Call& call) {
  const BlasOptions* const options = given_options();
  if (options == nullptr) return Route::real_blas;
  [[maybe_unused]] static const bool is_noted = (note_libraries(), true);

  const bool has_layout = call.layout == 'C' || call.layout == 'R';
  const int place = has_layout && !call.is_foreign ? first_invalid_argument(call) : 0;
  if (place > 0 || !has_layout || call.products < 0) {
    // Libraries differ in what they refuse, and in whether the program then goes on.
    if (entry.real != nullptr || (entry.real = find_in_libraries(entry.symbol)) != nullptr)
      return Route::real_blas;
    report_invalid(entry, place + (entry.is_cblas ? 1 : 0));
    return Route::refused;
  }
  const auto products = static_cast<std::uint64_t>(call.products);
  count(&BlasCounts::calls, products);
  count(&BlasCounts::operations, products * operations_of(call));
  if (options->precision == (call.is_double() ? Precision::single_only : Precision::double_only))
    return Route::real_blas;
  if (!call.is_foreign && std::min({call.rows(), call.n, call.depth()}) >= options->min_size)
    return Route::unit;
  count(call.is_foreign ? &BlasCounts::foreign_calls : &BlasCounts::small_calls, products);
  return Route::real_blas;
}

void run_on_unit(const Entry& entry, const Call& call) {
  try {
    const Tally tally = emulate(call, *given_options());
    count(&BlasCounts::emulated_calls);
    count(&BlasCounts::emulated_operations, operations_of(call) - tally.ordinary_operations);
    count(&BlasCounts::operands, tally.operands);
    count(&BlasCounts::overflowed_operands, tally.overflowed);
    count(&BlasCounts::flushed_operands, tally.flushed);
    count(&BlasCounts::wrapped_outputs, tally.spoilt.wrapped);
    count(&BlasCounts::coarse_outputs, tally.spoilt.coarse);
    std::ranges::for_each(tally.fixed_point, count_fixed_point);
    warn_of_lost_operands(entry, tally);
    warn_of_spoilt_sums(entry, tally.spoilt);
  } catch (const std::exception& error) {
    stop(concat(entry.symbol, ": ", error.what()));
  }
}

}  // namespace tcnum::detail::blas
