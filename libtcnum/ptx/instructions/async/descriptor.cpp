#include "ptx/instructions/async/descriptor.hpp"

#include <algorithm>
#include <bit>

#include "ptx/syntax/types.hpp"

namespace tcnum::ptx {

EnumNames enum_names(TiledTensor::Element /*unused*/) {
  static constexpr std::string_view names[] = {
      "u8",  "u16",  "u32",     "s32",  "u64",      "s64",   "f16",       "f32",
      "f64", "bf16", "f32-ftz", "tf32", "tf32-ftz", "b4x16", "b4x16-p64", "b6x16-p32"};
  return {"type of element", names};
}

EnumNames enum_names(TiledTensor::Interleave /*unused*/) {
  static constexpr std::string_view names[] = {"none", "16B", "32B"};
  return {"interleave", names};
}

EnumNames enum_names(TiledTensor::Swizzle /*unused*/) {
  static constexpr std::string_view names[] = {
      "none", "32B", "64B", "128B", "128B-atom-32B", "128B-atom-32B-flip-8B", "128B-atom-64B"};
  return {"swizzle", names};
}

namespace detail {

std::uint32_t Descriptor::element_bits() const {
  static constexpr std::uint8_t bits[] = {8, 16, 32, 32, 64, 64, 16, 32, 64, 16, 32, 32, 32, 4, 4, 6};
  return bits[static_cast<int>(element)];
}

std::string Descriptor::flaw() const {
  if (last_dimension >= most_dimensions) return "its rank is not from 1 to 5";
  if (element > Element::b6x16_p32) return "its type of element is unknown";
  if (interleave > Interleave::bytes32) return "its interleave is unknown";
  if (swizzle > 3 || atom > Atom::bytes64) return "its swizzle is unknown";

  const std::uint64_t alignment = interleave == Interleave::bytes32 || is_padded() ? 32 : 16;
  if (address % alignment != 0) return concat("its address is not a multiple of ", alignment);
  for (int d = 0; d < rank(); ++d) {
    if (box[d] == 0 || box[d] > 256)
      return concat("its box has ", box[d], " elements in dimension ", d, ", and not from 1 to 256");
    if (skipped[d] >= 8) return concat("its element stride in dimension ", d, " is not from 1 to 8");
    if (d > 0 && (strides[d - 1] % alignment != 0 || strides[d - 1] >> 40 != 0)) {
      return concat("its stride in dimension ", d, " is ", strides[d - 1], " bytes, and not a multiple of ",
                    alignment, " below 2^40");
    }
  }

  if (fills_with_nan != 0 && !is_float()) return concat("it fills with NaNs, which ", element, " lacks");
  if (element == Element::b4x16 && last_index[0] % 2 == 0) return "its rows of b4x16 have an odd length";
  if (is_padded()) {
    if (last_index[0] % 128 != 127) return concat("its rows of ", element, " are not a multiple of 128 long");
    if (box[0] != 128) return concat("the rows of its box of ", element, " are not 128 long");
    const bool is_allowed = atom <= Atom::bytes32 || (atom == Atom::bytes64 && element == Element::b6x16_p32);
    if (swizzle != 0 && (swizzle != 3 || !is_allowed))
      return concat("its swizzle does not go with ", element);
  }

  if (interleave != Interleave::none) {
    if (rank() < 3) return "it is interleaved, and has fewer than 3 dimensions";
    if (element == Element::b6x16_p32) return "it is interleaved, which b6x16-p32 cannot be";
  } else if (box[0] * element_bits() % 128 != 0) {
    return concat("a row of its box, of ", box[0], " ", element, ", is not a multiple of 16 bytes");
  } else if (swizzle != 0 && row_bytes() > swizzle_span()) {
    return concat("a row of its box has ", row_bytes(), " bytes, and its swizzle spans only ",
                  swizzle_span());
  }
  return {};
}

}  // namespace detail

TensorMap encode_tensor_map(const TiledTensor& tensor) {
  using namespace detail;
  const auto refuse = [](const auto&... parts) { fail("the tensor map is not valid: ", parts...); };
  const std::size_t rank = tensor.shape.size();
  if (rank == 0 || rank > most_dimensions) refuse("its rank is not from 1 to 5");
  if (tensor.strides.size() != rank - 1 || tensor.box.size() != rank ||
      (!tensor.element_strides.empty() && tensor.element_strides.size() != rank)) {
    refuse("its rank of ", rank, " needs ", rank - 1, " strides, a box of ", rank, " sizes, and ", rank,
           " element strides or none");
  }

  const int swizzle = static_cast<int>(tensor.swizzle);
  Descriptor map{.address = reinterpret_cast<std::uintptr_t>(tensor.address),
                 .last_dimension = static_cast<std::uint32_t>(rank - 1),
                 .element = tensor.element,
                 .interleave = tensor.interleave,
                 .swizzle = static_cast<std::uint8_t>(std::min(swizzle, 3)),
                 .atom = static_cast<Descriptor::Atom>(std::max(swizzle - 3, 0)),
                 .fills_with_nan = tensor.fills_with_nan};
  std::ranges::copy(tensor.strides, map.strides.begin());
  std::ranges::copy(tensor.box, map.box.begin());
  for (std::size_t d = 0; d < rank; ++d) {
    if ((tensor.shape[d] - 1) >> 32 != 0)
      refuse("it has ", tensor.shape[d], " elements in dimension ", d, ", and not from 1 to 2^32");
    map.last_index[d] = static_cast<std::uint32_t>(tensor.shape[d] - 1);
    if (!tensor.element_strides.empty()) map.skipped[d] = tensor.element_strides[d] - 1;
  }
  if (const std::string flaw = map.flaw(); !flaw.empty()) refuse(flaw);
  return std::bit_cast<TensorMap>(map);
}

}  // namespace tcnum::ptx
