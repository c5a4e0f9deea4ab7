#include "stand_in/cublas/lt_descriptors.hpp"

#include <algorithm>
#include <cstddef>

namespace tcnum::detail::cublas {
namespace {

struct LtAttribute {
  int number;
  std::size_t offset = 0;
  std::size_t bytes = 0;
  const char* unemulated = nullptr;  ///< The name of one that may only be set to 0.
};

#define TCNUM_MEMBER(Type, member) offsetof(Type, member), sizeof(Type::member)

constexpr LtAttribute layout_attributes[] = {
    {0, TCNUM_MEMBER(LtLayout, type)},    {1, TCNUM_MEMBER(LtLayout, order)},
    {2, TCNUM_MEMBER(LtLayout, rows)},    {3, TCNUM_MEMBER(LtLayout, columns)},
    {4, TCNUM_MEMBER(LtLayout, leading)}, {5, TCNUM_MEMBER(LtLayout, batches)},
    {6, TCNUM_MEMBER(LtLayout, stride)},  {7, 0, 8, "CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET"},
    {8, TCNUM_MEMBER(LtLayout, is_list)}};

constexpr LtAttribute operation_attributes[] = {{0, TCNUM_MEMBER(LtOperation, compute)},
                                                {1, TCNUM_MEMBER(LtOperation, factors)},
                                                {2, TCNUM_MEMBER(LtOperation, pointer_mode)},
                                                {3, TCNUM_MEMBER(LtOperation, a_op)},
                                                {4, TCNUM_MEMBER(LtOperation, b_op)},
                                                {5, 0, 4, "CUBLASLT_MATMUL_DESC_TRANSC"},
                                                {6, TCNUM_MEMBER(LtOperation, fill)},
                                                {7, TCNUM_MEMBER(LtOperation, epilogue)},
                                                {8, TCNUM_MEMBER(LtOperation, bias)},
                                                {10, TCNUM_MEMBER(LtOperation, bias_stride)},
                                                {11, 0, 8, "CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER"},
                                                {12, 0, 8, "CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD"},
                                                {13, 0, 8, "CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE"},
                                                {14, 0, 8, "CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE"},
                                                {15, TCNUM_MEMBER(LtOperation, multiprocessors)},
                                                {17, TCNUM_MEMBER(LtOperation, a_scale)},
                                                {18, TCNUM_MEMBER(LtOperation, b_scale)},
                                                {19, TCNUM_MEMBER(LtOperation, c_scale)},
                                                {20, TCNUM_MEMBER(LtOperation, d_scale)},
                                                {21, TCNUM_MEMBER(LtOperation, largest)},
                                                {22, 0, 4, "CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE"},
                                                {23, 0, 8, "CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER"},
                                                {24, 0, 8, "CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER"},
                                                {25, TCNUM_MEMBER(LtOperation, fast_accumulation)},
                                                {26, TCNUM_MEMBER(LtOperation, bias_type)},
                                                {31, TCNUM_MEMBER(LtOperation, a_scale_mode)},
                                                {32, TCNUM_MEMBER(LtOperation, b_scale_mode)},
                                                {33, 0, 4, "CUBLASLT_MATMUL_DESC_C_SCALE_MODE"},
                                                {34, 0, 4, "CUBLASLT_MATMUL_DESC_D_SCALE_MODE"},
                                                {35, 0, 4, "CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE"},
                                                {36, 0, 8, "CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER"},
                                                {37, 0, 4, "CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE"},
                                                {38, offsetof(LtOperation, emulation), sizeof(void*)}};

constexpr LtAttribute preference_attributes[] = {
    {0, TCNUM_MEMBER(LtPreference, search_mode)},     {1, TCNUM_MEMBER(LtPreference, workspace)},
    {3, TCNUM_MEMBER(LtPreference, reductions)},      {5, TCNUM_MEMBER(LtPreference, a_alignment)},
    {6, TCNUM_MEMBER(LtPreference, b_alignment)},     {7, TCNUM_MEMBER(LtPreference, c_alignment)},
    {8, TCNUM_MEMBER(LtPreference, d_alignment)},     {9, TCNUM_MEMBER(LtPreference, most_waves)},
    {12, TCNUM_MEMBER(LtPreference, implementations)}};

constexpr LtAttribute emulation_attributes[] = {
    {0, TCNUM_MEMBER(EmulationSettings, strategy)},   {1, TCNUM_MEMBER(EmulationSettings, special_values)},
    {2, TCNUM_MEMBER(EmulationSettings, is_fixed)},   {3, TCNUM_MEMBER(EmulationSettings, most_bits)},
    {4, TCNUM_MEMBER(EmulationSettings, bit_offset)}, {5, TCNUM_MEMBER(EmulationSettings, reported_bits)}};

const LtAttribute& find_attribute(std::span<const LtAttribute> table, int number) {
  const auto found = std::ranges::find(table, number, &LtAttribute::number);
  if (found == table.end()) fail("the attribute ", number, " is not emulated");
  return *found;
}

Status set_attribute(const char* symbol, std::span<const LtAttribute> table, std::byte* object, int number,
                     const std::byte* value, std::size_t bytes) {
  return serve(symbol, [&] {
    const LtAttribute& attribute = find_attribute(table, number);
    require(object != nullptr && value != nullptr && bytes == attribute.bytes);
    if (attribute.unemulated == nullptr) {
      std::memcpy(object + attribute.offset, value, bytes);
    } else if (std::any_of(value, value + bytes, [](std::byte each) { return each != std::byte{}; })) {
      fail(attribute.unemulated, " is not emulated");
    }
  });
}

/// With no room, it only says how much it needs.
Status get_attribute(const char* symbol, std::span<const LtAttribute> table, const std::byte* object,
                     int number, std::byte* value, std::size_t bytes, std::size_t* written) {
  return serve(symbol, [&] {
    const LtAttribute& attribute = find_attribute(table, number);
    if (attribute.unemulated != nullptr) fail(attribute.unemulated, " is not emulated");
    require(object != nullptr &&
            (bytes == 0 ? written != nullptr : value != nullptr && bytes >= attribute.bytes));
    if (bytes > 0) std::memcpy(value, object + attribute.offset, attribute.bytes);
    if (written != nullptr) *written = attribute.bytes;
  });
}

template <class T>
Status create_descriptor(T** place, const T& value) {
  if (place == nullptr) return Status::invalid_value;
  *place = new (std::nothrow) T(value);
  return *place != nullptr ? Status::success : Status::alloc_failed;
}

template <class T>
Status place_descriptor(void* place, std::size_t room, const T& value) {
  if (place == nullptr) return Status::invalid_value;
  if (room < sizeof value) return Status::alloc_failed;
  new (place) T(value);
  return Status::success;
}

LtLayout make_layout(DataType type, Index rows, Index columns, Index leading) {
  return {.type = type, .rows = rows, .columns = columns, .leading = leading};
}

}  // namespace

#define TCNUM_DESCRIPTOR(Name, Type, table)                                                              \
  TCNUM_ENTRY Status cublasLt##Name##Destroy(const Type* object) {                                       \
    delete object;                                                                                       \
    return Status::success;                                                                              \
  }                                                                                                      \
  TCNUM_ENTRY Status cublasLt##Name##SetAttribute(std::byte* object, int number, const std::byte* value, \
                                                  std::size_t bytes) {                                   \
    return set_attribute(__func__, table, object, number, value, bytes);                                 \
  }                                                                                                      \
  TCNUM_ENTRY Status cublasLt##Name##GetAttribute(const std::byte* object, int number, std::byte* value, \
                                                  std::size_t bytes, std::size_t* written) {             \
    return get_attribute(__func__, table, object, number, value, bytes, written);                        \
  }

TCNUM_DESCRIPTOR(MatrixLayout, LtLayout, layout_attributes)
TCNUM_DESCRIPTOR(MatmulDesc, LtOperation, operation_attributes)
TCNUM_DESCRIPTOR(MatmulPreference, LtPreference, preference_attributes)
TCNUM_DESCRIPTOR(EmulationDesc, EmulationSettings, emulation_attributes)

TCNUM_ENTRY Status cublasLtMatrixLayoutCreate(LtLayout** place, DataType type, Index rows, Index columns,
                                              Index leading) {
  return create_descriptor(place, make_layout(type, rows, columns, leading));
}
TCNUM_ENTRY Status cublasLtMatrixLayoutInit_internal(void* place, std::size_t room, DataType type, Index rows,
                                                     Index columns, Index leading) {
  return place_descriptor(place, room, make_layout(type, rows, columns, leading));
}

TCNUM_ENTRY Status cublasLtMatmulDescCreate(LtOperation** place, Compute compute, DataType factors) {
  return create_descriptor(place, {compute, factors});
}
TCNUM_ENTRY Status cublasLtMatmulDescInit_internal(void* place, std::size_t room, Compute compute,
                                                   DataType factors) {
  return place_descriptor(place, room, LtOperation{compute, factors});
}

TCNUM_ENTRY Status cublasLtMatmulPreferenceCreate(LtPreference** place) {
  return create_descriptor(place, {});
}
TCNUM_ENTRY Status cublasLtMatmulPreferenceInit_internal(void* place, std::size_t room) {
  return place_descriptor(place, room, LtPreference{});
}

TCNUM_ENTRY Status cublasLtEmulationDescCreate(EmulationSettings** place) {
  return create_descriptor(place, {});
}
TCNUM_ENTRY Status cublasLtEmulationDescInit_internal(void* place, std::size_t room) {
  return place_descriptor(place, room, EmulationSettings{});
}

}  // namespace tcnum::detail::cublas
