// What the functions of the C interface share.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <new>

#include "model/field_table.hpp"
#include "support/text.hpp"
#include "tcnum/matmul.hpp"
#include "tcnum/request.hpp"
#include "tcnum/tcnum.h"

struct tcnum_context {
  using Product = tcnum::Resolved<tcnum::Prediction>;

  /// Throws if the request is invalid.
  explicit tcnum_context(tcnum::Request given);

  /// The request for these operands.
  Product resolve(const tcnum::Operands& operands, const tcnum::LibraryCall& call) const;
  Product resolve(const tcnum::Operands& operands) const { return resolve(operands, call_of(operands)); }
  /// The same for any product of this length.
  Product resolve(tcnum::Index k) const;
  /// Each product takes the next of a stream.
  std::uint64_t next_seed(std::uint64_t seed) const { return tcnum::SeedStream{seed, products++}.next(); }

  tcnum::Request request;
  /// The request before any operand is known. Unset while its fields are at odds.
  std::optional<Product> resolved;
  tcnum::Unit unit;                                 ///< With the fields that were set so far.
  mutable std::atomic<std::uint64_t> products = 0;  ///< Since the seed was set.
};

namespace tcnum::detail {

/// A context from a line of options. Its notes are recorded.
std::unique_ptr<tcnum_context> make_context(const Settings& options, Request request = {},
                                            const Readers& readers = {});

/// Of a line that may be null.
inline Settings options_from_c(const char* line) { return split_options(line != nullptr ? line : ""); }

/// Keeps the message for tcnum_last_error(), and returns the status.
tcnum_status record_failure(tcnum_status status, const char* message) noexcept;

/// Keeps them for tcnum_last_warning().
void record_notes(const std::vector<Note>& notes);
inline void record_note(const std::string& text) {
  record_notes(text.empty() ? std::vector<Note>{} : std::vector<Note>{{{}, {}, text}});
}

/// Keeps the notes and the mantissa bits of a product that is settled.
void record_product(const tcnum_context::Product& product, const Operands& operands, const Format& result);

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
