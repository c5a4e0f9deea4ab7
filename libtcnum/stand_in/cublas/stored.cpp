#include "stand_in/cublas/stored.hpp"

#include <algorithm>

#include "stand_in/cudart/memory.hpp"
#include "tcnum/quantize.hpp"

namespace tcnum::detail::cublas {
namespace {

constexpr TypeFacts all_types[] = {{DataType::r32f, "CUDA_R_32F", f32},
                                   {DataType::r64f, "CUDA_R_64F", f64},
                                   {DataType::r16f, "CUDA_R_16F", f16},
                                   {DataType::r16bf, "CUDA_R_16BF", bf16},
                                   {DataType::c32f, "CUDA_C_32F", f32, true},
                                   {DataType::c64f, "CUDA_C_64F", f64, true},
                                   {DataType::r8i, "CUDA_R_8I", s8},
                                   {DataType::r32i, "CUDA_R_32I", s32},
                                   {DataType::r8f_e4m3, "CUDA_R_8F_E4M3", e4m3},
                                   {DataType::r8f_e5m2, "CUDA_R_8F_E5M2", e5m2},
                                   {DataType::r4f_e2m1, "CUDA_R_4F_E2M1", e2m1}};

/// No memory is this large, and a product with a few bits more still fits an Index.
constexpr Index beyond_memory = Index{1} << 52;

Index capped_product(Index x, Index y) {
  Index product = 0;
  return __builtin_mul_overflow(x, y, &product) ? beyond_memory
                                                : std::clamp(product, -beyond_memory, beyond_memory);
}

/// Its parts, as one row.
MutableMatrixView scalar_at(std::string_view name, const void* place, DataType type, PointerMode mode) {
  require(place != nullptr);
  const TypeFacts& facts = facts_of(type);
  if (mode == PointerMode::device) {
    check_reach(concat(name, ", under CUBLAS_POINTER_MODE_DEVICE,"), place, facts.bits() / 8);
  } else if (const auto block = cudart::device_memory().find(place);
             block && block->type == cudart::MemoryType::device) {
    fail(name, " is in the GPU's memory, but the pointer mode is CUBLAS_POINTER_MODE_HOST");
  }
  return view(const_cast<void*>(place), 1, facts.is_complex ? 2 : 1, facts.format);
}

}  // namespace

const TypeFacts& facts_of(DataType type) {
  const TypeFacts* const found = std::ranges::find(all_types, type, &TypeFacts::type);
  if (found == std::end(all_types)) fail("the cudaDataType ", static_cast<int>(type), " is not emulated");
  return *found;
}

void check_reach(std::string_view name, const void* data, Index bytes) {
  if (bytes == 0 || cudart::device_memory().has(data, bytes)) return;
  const auto block = cudart::device_memory().find(data);
  if (!block) fail(name, " is at an address that is in no allocation, such as the host's own memory");
  fail(name, " takes ", bytes, " bytes, and so leaves ", block->name, ", which has ",
       block->data + block->bytes - static_cast<const std::byte*>(data), " from there on");
}

std::complex<double> read_scalar(std::string_view name, const void* place, DataType type, PointerMode mode) {
  const MatrixView parts = scalar_at(name, place, type, mode);
  return {parts.value({}), parts.shape.columns == 2 ? parts.value({0, 0, 1}) : 0};
}

void write_scalar(void* place, DataType type, PointerMode mode, std::complex<double> value) {
  const MutableMatrixView parts = scalar_at("the result", place, type, mode);
  parts.set_code({}, from_double(parts.format, value.real()));
  if (parts.shape.columns == 2) parts.set_code({0, 0, 1}, from_double(parts.format, value.imag()));
}

std::byte* Stored::start(Index batch) const {
  if (is_list) return static_cast<std::byte* const*>(data)[batch];
  return static_cast<std::byte*>(const_cast<void*>(data)) + bytes_of(capped_product(batch, stride));
}

void Stored::validate() const {
  require(op >= Op::none && op <= Op::adjoint && rows >= 0 && columns >= 0 && batches >= 0 &&
          leading >= std::max<Index>(stored_rows(), 1));
}

void Stored::check_reach(std::string_view name) const {
  if (is_empty()) return;
  if (is_list) cublas::check_reach(concat("the list of ", name), data, capped_product(batches, sizeof data));
  const Index extent =
      bytes_of(capped_product(leading, stored_columns() - 1) + std::min(stored_rows(), beyond_memory));
  const Index element = std::max<Index>(bytes_of(1), 1);
  for (Index batch = 0; batch < batches; ++batch) {
    cublas::check_reach(name, start(batch), extent);
    if (reinterpret_cast<std::uintptr_t>(start(batch)) % element != 0)
      fail(name, " is at an address that is no multiple of its elements' ", element, " bytes");
  }
}

Index Stored::alignment() const {
  if (is_empty()) return 256;
  const bool has_gaps = is_list || stride != leading * stored_columns();
  std::uintptr_t bits = 256;
  for (Index batch = 0; batch < (has_gaps ? batches : 1); ++batch)
    bits |= reinterpret_cast<std::uintptr_t>(start(batch));
  return static_cast<Index>(bits & -bits);
}

Transposes::Transposes(const Stored& stored) : stored_(stored) {
  const TypeFacts& facts = facts_of(stored.type);
  const bool is_packed = facts.bits() < 8;
  const Format format = is_packed ? u8 : facts.format;
  const auto words = [&](Index elements) { return stored.bytes_of(elements) / format.bytes(); };
  lines_ = {const_cast<void*>(stored.data),
            format,
            {stored.batches, stored.stored_columns(), words(stored.stored_rows())},
            {stored.batches > 1 ? words(stored.stride) : 0, words(stored.leading), 1}};
  if (stored.is_list) {
    copy_ = Matrix(format, lines_.shape);
    lines_ = copy_.mutable_view();
    copy_lines(true);
  }
  if (is_packed) {
    copy_ = unpack_pairs(lines_, facts.format);
    lines_ = copy_.mutable_view();
  }
}

MutableMatrixView Transposes::real() const { return oriented(lines_); }

MutableComplexView Transposes::complex() const {
  const auto parts = MutableComplexView::of_pairs(lines_);
  return {oriented(parts.real), oriented(parts.imag), stored_.op == Op::adjoint};
}

void Transposes::scatter() const {
  if (stored_.is_list) copy_lines(false);
}

MutableMatrixView Transposes::oriented(const MutableMatrixView& part) const {
  return stored_.op == Op::none ? part : part.transposed();
}

void Transposes::copy_lines(bool is_gathering) const {
  if (stored_.is_empty()) return;
  for_each_position({stored_.batches, stored_.stored_columns(), 1}, [&](const Position& at) {
    void* const theirs = stored_.start(at.batch) + stored_.bytes_of(at.row * stored_.leading);
    void* const ours = lines_.address(at);
    std::memcpy(is_gathering ? ours : theirs, is_gathering ? theirs : ours,
                stored_.bytes_of(stored_.stored_rows()));
  });
}

}  // namespace tcnum::detail::cublas
