#include "stand_in/cublas/status.hpp"

#include <algorithm>

#include "stand_in/cudart/status.hpp"
#include "support/float_environment.hpp"

namespace tcnum::detail::cublas {
namespace {

struct StatusWords {
  Status status;
  const char* name;
  const char* text;
};

constexpr StatusWords status_words[] = {
    {Status::success, "CUBLAS_STATUS_SUCCESS", "success"},
    {Status::not_initialized, "CUBLAS_STATUS_NOT_INITIALIZED", "the library was not initialized"},
    {Status::alloc_failed, "CUBLAS_STATUS_ALLOC_FAILED", "the resource allocation failed"},
    {Status::invalid_value, "CUBLAS_STATUS_INVALID_VALUE",
     "an unsupported value or parameter was passed to the function"},
    {Status::arch_mismatch, "CUBLAS_STATUS_ARCH_MISMATCH",
     "the function requires an architectural feature absent from the device"},
    {Status::mapping_error, "CUBLAS_STATUS_MAPPING_ERROR", "an access to GPU memory space failed"},
    {Status::execution_failed, "CUBLAS_STATUS_EXECUTION_FAILED", "the function failed to launch on the GPU"},
    {Status::internal_error, "CUBLAS_STATUS_INTERNAL_ERROR", "an internal operation failed"},
    {Status::not_supported, "CUBLAS_STATUS_NOT_SUPPORTED", "the requested functionality is not supported"},
    {Status::license_error, "CUBLAS_STATUS_LICENSE_ERROR", "the license check failed"}};

StatusWords words_of(Status status) {
  const StatusWords* const found = std::ranges::find(status_words, status, &StatusWords::status);
  return found != std::end(status_words) ? *found : StatusWords{status, "<unknown>", "<unknown>"};
}

}  // namespace

std::string_view routine_of(std::string_view symbol) { return symbol.substr(0, symbol.find('_')); }

Status serve(std::string_view symbol, const std::function<void()>& body) {
  try {
    body();
    return Status::success;
  } catch (const Refusal& refusal) {
    return refusal.status;
  } catch (const std::bad_alloc&) {
    return Status::alloc_failed;
  } catch (const std::exception& error) {
    stand_in::report_failure(concat(routine_of(symbol), ": ", error.what()));
    return Status::not_supported;
  }
}

Status serve_work(std::string_view symbol, const std::function<void()>& body) {
  if (cudart::serve_work([] {}) != cudart::Status::success) return Status::execution_failed;
  const FloatEnvironment environment;
  const Status status = serve(symbol, body);
  if (status == Status::success) stand_in::count(stand_in::Section::emulated, routine_of(symbol));
  return status;
}

TCNUM_ENTRY const char* cublasGetStatusName(Status status) { return words_of(status).name; }
TCNUM_ENTRY const char* cublasGetStatusString(Status status) { return words_of(status).text; }

}  // namespace tcnum::detail::cublas
