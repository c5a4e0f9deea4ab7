// What the functions of the C interface share.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <new>

#include "model/field_table.hpp"
#include "support/text.hpp"
#include "tcnum/matmul.hpp"
#include "tcnum/options.hpp"
#include "tcnum/tcnum.h"
#include "tcnum/warnings.hpp"

struct tcnum_context {
  tcnum::Unit unit;
  tcnum::Schedule schedule;
  tcnum::Execution execution;
  tcnum::Schedule preset = {};
  std::string gpu = {};
  bool has_own_unit = false;  ///< It is more than the GPU's usual one for its format.
  bool rounds_once = false;   ///< It is the exact baseline, whose one block is as long as the product.
  mutable std::atomic<std::uint64_t> products = 0;  ///< Since the seed was set.

  tcnum::Unit unit_for(tcnum::Index k) const;
};

namespace tcnum::detail {

/// A context from options of the unit, the schedule and the execution. `from_file` reads the model file, if
/// there is one. What no GPU has confirmed is recorded as a note.
std::unique_ptr<tcnum_context> make_context(const Settings& settings,
                                            const std::function<ChosenUnit()>& from_file = {});

/// Keeps the message for tcnum_last_error(), and returns the status.
tcnum_status record_failure(tcnum_status status, const char* message) noexcept;

/// Keeps the warnings for tcnum_last_warning().
void record_warnings(const std::vector<Warning>& warnings);

void record_note(const std::string& note);

MutableMatrixView view_from_c(const tcnum_matrix& matrix);
std::optional<MatrixView> optional_from_c(const tcnum_matrix* matrix);
Operands operands_from_c(const tcnum_operands* operands);

/// Copies a finished result to the caller's matrix, after checking that it has the same shape and format.
void deliver(const MatrixView& result, const MutableMatrixView& to);

/// Runs the body of a C function.
template <class Body>
tcnum_status with_status(Body body) noexcept {
  try {
    body();
    return TCNUM_OK;
  } catch (const OptionError& error) {
    return record_failure(TCNUM_INVALID, error.in_keywords.c_str());
  } catch (const Error& error) {
    return record_failure(TCNUM_INVALID, error.what());
  } catch (const std::bad_alloc&) {
    return record_failure(TCNUM_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return record_failure(TCNUM_FAILED, error.what());
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(name, " is NULL");
  return pointer;
}

}  // namespace tcnum::detail
