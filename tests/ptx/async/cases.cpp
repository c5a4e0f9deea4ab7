#include "ptx/async/cases.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <tuple>

#include "helpers/random.hpp"

namespace tcnum::test {
namespace {

using ptx::TiledTensor;
using MapElement = TiledTensor::Element;
using MapSwizzle = TiledTensor::Swizzle;

struct ElementLayout {
  const char* name;
  std::uint32_t bytes;
  int fraction_bits = 0;
};

const ElementLayout& layout_of(MapElement element) {
  static constexpr ElementLayout layouts[] = {
      {"u8", 1},          {"u16", 2},      {"u32", 4},         {"s32", 4},     {"u64", 8},
      {"s64", 8},         {"f16", 2, 10},  {"f32", 4, 23},     {"f64", 8, 52}, {"bf16", 2, 7},
      {"f32-ftz", 4, 23}, {"tf32", 4, 23}, {"tf32-ftz", 4, 23}};
  return layouts[static_cast<int>(element)];
}

std::uint64_t hostile_element(Random& random, const ElementLayout& layout) {
  const std::uint64_t bits = random.bits();
  const std::uint64_t choice = random.bits();
  if (layout.fraction_bits == 0) return choice % 4 == 0 ? bits % 8 - 2 : bits;
  const std::uint64_t sign = std::uint64_t{1} << (8 * layout.bytes - 1);
  const std::uint64_t ones = (std::uint64_t{1} << layout.fraction_bits) - 1;
  const std::uint64_t top = (sign - 1) >> layout.fraction_bits;
  const std::uint64_t exponents[] = {0, 0, 1, top, top - 1, top / 2, top / 2 + 1, (choice >> 8) % top};
  // The last is a tie for tf32.
  const std::uint64_t fractions[] = {0,    1,    ones, bits,
                                     bits, bits, bits, (bits & ~std::uint64_t{0x1FFF}) | 0x1000};
  return (bits & sign) | exponents[choice % 8] << layout.fraction_bits | (fractions[choice / 8 % 8] & ones);
}

const void* offset_in_memory(std::uintptr_t offset) {
  return reinterpret_cast<const void*>(offset);  // NOLINT(performance-no-int-to-ptr)
}

/// What sets a family of boxes apart.
struct BoxKind {
  Copy copy = Copy::load;
  std::optional<MapElement> element = {};
  bool is_narrow = false;  ///< Its rows are shorter than its swizzle's span.
  bool strides_first = false;
};

AsyncCase random_box(const std::string& name, const BoxKind& kind) {
  for (Random random(name);;) {
    const bool is_load = kind.copy == Copy::load;
    TiledTensor tensor{.element = kind.element.value_or(static_cast<MapElement>(random.between(0, 12)))};
    tensor.address = offset_in_memory(result_bytes + 32 * random.between(0, 8));
    const int swizzle = random.between(kind.is_narrow, 3);
    tensor.swizzle = static_cast<MapSwizzle>(swizzle);
    tensor.fills_with_nan = layout_of(tensor.element).fraction_bits != 0 && random.one_in(2);

    const int rank = random.between(1, 5);
    const int per_chunk = static_cast<int>(16 / layout_of(tensor.element).bytes);
    const int chunks = kind.is_narrow ? random.between(1, (1 << swizzle) - 1)
                       : swizzle == 0 ? random.between(1, 12)
                                      : 1 << swizzle;
    Job job{.copy = kind.copy, .form = static_cast<std::uint32_t>(rank)};
    job.offset = 128 * random.between(0, 9);
    std::uint64_t rows = 1;
    std::uint64_t extent = 16 / per_chunk;
    for (int d = 0; d < rank; ++d) {
      const int box = d == 0 ? chunks * per_chunk : random.between(1, rank == 2 ? 40 : 6);
      const int step = (d == 0 ? kind.strides_first : random.one_in(4)) ? random.between(2, 4) : 1;
      const int size = random.between(box / 2 + 1, 2 * box);
      const int unit = d == 0 ? per_chunk : 1;
      if (d > 0) tensor.strides.push_back(extent = (extent + 31) / 32 * 32 + 32 * random.between(0, 1));
      extent *= size;
      tensor.shape.push_back(size);
      tensor.box.push_back(box);
      tensor.element_strides.push_back(step);
      job.start[d] = unit * (random.one_in(2) ? 0 : random.between(is_load ? -2 : 0, size / unit));
      if (d > 0) rows *= (box + step - 1) / step;
    }
    job.bytes = static_cast<std::uint32_t>(rows * chunks * 16);
    if (rows * std::max(chunks, 1 << swizzle) * 16 > 6144 || extent > input_bytes - 256) continue;
    return {name, "tensor_copy", job, tensor, tensor.element};
  }
}

/// Arguments for the driver, of which about half break one of its rules.
AsyncCase random_map(const std::string& name) {
  Random random(name, 1);
  TiledTensor tensor = *random_box(name, {}).tensor;
  const auto d = static_cast<std::size_t>(random.between(0, static_cast<int>(tensor.shape.size()) - 1));
  constexpr std::uint64_t one = 1;
  switch (random.between(0, 7)) {
    case 0: tensor.address = offset_in_memory(random.pick({1, 8, 16, 48})); break;
    case 1: tensor.shape[d] = random.pick({0 * one, one, one << 32, (one << 32) + 1}); break;
    case 2:
      if (d > 0)
        tensor.strides[d - 1] = random.pick({0 * one, 8 * one, 16 * one, (one << 40) - 16, one << 40});
      break;
    case 3: tensor.box[d] = random.pick({0, 1, 4, 16, 128, 256, 257}); break;
    case 4: tensor.element_strides[d] = random.pick({0, 8, 9}); break;
    case 5: tensor.interleave = static_cast<TiledTensor::Interleave>(random.between(1, 2)); break;
    case 6: tensor.swizzle = static_cast<MapSwizzle>(random.between(0, 3)); break;
    default: tensor.fills_with_nan = true;
  }
  return {name, "", {}, tensor};
}

void add_reductions(std::vector<AsyncCase>& cases) {
  using enum ptx::TiledTensor::Element;
  const std::tuple<const char*, Copy, std::vector<MapElement>> reductions[] = {
      {"add", Copy::add, {u32, s32, u64, f16, bf16, f32, f32_ftz, f64, tf32, tf32_ftz}},
      {"min", Copy::min, {u32, s32, u64, s64, f16, bf16}},
      {"max", Copy::max, {u32, s32, u64, s64, f16, bf16}},
      {"inc", Copy::inc, {u32}},
      {"dec", Copy::dec, {u32}},
      {"and", Copy::bit_and, {u32, s32, u64}},
      {"or", Copy::bit_or, {u32, s32, u64}},
      {"xor", Copy::bit_xor, {u32, s32, u64}}};
  for (const auto& [name, copy, elements] : reductions) {
    for (const MapElement element : elements) {
      const std::string stem = std::string(name) + "." + layout_of(element).name;
      cases.push_back(random_box(stem + "/box", {copy, element}));
      const std::uint32_t width = 256 / layout_of(element).bytes;
      cases.push_back({stem + "/whole",
                       "tensor_copy",
                       {copy, 2},
                       TiledTensor{element, offset_in_memory(result_bytes), {width, 48}, {256}, {width, 48}},
                       element});
    }
  }
  std::uint32_t form = 0;
  for (const MapElement element : {f16, f16, f16, bf16, bf16, bf16, f32, f64, u32, u32, u32, u32, u32, u32,
                                   u32, u32, u32, u32,  u32,  u64,  u64, u64, u64, u64, u64, u64, u64}) {
    cases.push_back(
        {"bulk/" + std::to_string(form), "bulk_reduce", {.form = form, .bytes = result_bytes}, {}, element});
    ++form;
  }
}

void add_built_maps(std::vector<AsyncCase>& cases) {
  using enum ptx::TiledTensor::Element;
  std::uint32_t number = 0;
  for (const MapElement element :
       {u8, u16, u32, s32, u64, s64, f16, f32, f32_ftz, f64, bf16, tf32, tf32_ftz}) {
    const std::uint32_t width = 64 / layout_of(element).bytes;
    const Job job{.form = 2, .start = {32, 12}, .bytes = number++ << 24 | width << 16 | 8 * 64};
    cases.push_back({std::string("built/") + layout_of(element).name, "built_map", job, {}, element, 1, 32});
  }
}

}  // namespace

std::vector<std::byte> AsyncCase::memory() const {
  Random random(name, 2);
  const ElementLayout& layout = layout_of(values);
  std::vector<std::byte> bytes(result_bytes + input_bytes);
  for (std::size_t at = 0; at < bytes.size(); at += layout.bytes) {
    const std::uint64_t code = hostile_element(random, layout);
    std::memcpy(&bytes[at], &code, layout.bytes);
  }
  return bytes;
}

TiledTensor AsyncCase::tensor_at(std::uint64_t memory) const {
  TiledTensor placed = *tensor;
  placed.address = offset_in_memory(memory + reinterpret_cast<std::uintptr_t>(placed.address));
  return placed;
}

std::vector<AsyncCase> async_cases() {
  const TiledTensor tiles{
      MapElement::u32,     offset_in_memory(result_bytes), {40, 30}, {160}, {32, 4}, {}, {},
      MapSwizzle::bytes128};
  std::vector<AsyncCase> cases{{.name = "small_copies", .kernel = "small_copies", .threads = 128},
                               {.name = "specialised_warps", .kernel = "specialised_warps", .threads = 128},
                               {.name = "library_barrier", .kernel = "library_barrier", .threads = 128}};
  const auto add = [&](const std::string& family, int count, const BoxKind& kind) {
    for (int i = 0; i < count; ++i) cases.push_back(random_box(family + "/" + std::to_string(i), kind));
  };
  for (int i = 0; i < 300; ++i) cases.push_back(random_map("map/" + std::to_string(i)));
  add("load", 200, {});
  add("store", 100, {Copy::store});
  add("narrow-load", 30, {.is_narrow = true});
  add("narrow-store", 20, {.copy = Copy::store, .is_narrow = true});
  add("strided-load", 20, {.strides_first = true});
  add("strided-store", 10, {.copy = Copy::store, .strides_first = true});
  add_built_maps(cases);
  add_reductions(cases);

  add("more-stores", 100, {Copy::store});
  add("more-narrow-stores", 20, {.copy = Copy::store, .is_narrow = true});
  add("more-sums", 20, {Copy::add, MapElement::f16});
  // Enough for some sums of opposite infinities.
  for (int i = 0; i < 24; ++i) {
    cases.push_back({"bulk-f64/" + std::to_string(i),
                     "bulk_reduce",
                     {.form = 7, .bytes = result_bytes},
                     {},
                     MapElement::f64});
  }

  const TiledTensor plain{MapElement::u32, offset_in_memory(result_bytes), {64, 8}, {256}, {8, 4}};
  cases.push_back({"refused/column", "tensor_copy", {Copy::load, 2, {2, 0}, 0, 128}, plain});
  cases.push_back({"refused/negative", "tensor_copy", {Copy::store, 2, {0, -1}}, plain});
  cases.push_back({"refused/offset", "tensor_copy", {Copy::load, 2, {}, 64, 128}, plain});
  cases.push_back({"refused/rank", "tensor_copy", {Copy::load, 3, {}, 0, 128}, plain});
  cases.push_back({.name = "cluster_exchange",
                   .kernel = "cluster_exchange",
                   .tensor = tiles,
                   .blocks = 8,
                   .threads = 128,
                   .cluster = 4});
  cases.push_back({.name = "barrier_states", .kernel = "barrier_states"});
  cases.push_back(random_box("xor.s64/box", {Copy::bit_xor, MapElement::s64}));
  cases.push_back(random_box("add.s64/box", {Copy::add, MapElement::s64}));
  cases.push_back(random_box("min.f32/box", {Copy::min, MapElement::f32}));
  return cases;
}

std::string digest_of(std::span<const std::byte> memory) {
  std::uint64_t hash = 0;
  for (std::size_t at = 0; at < memory.size(); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, &memory[at], 8);
    hash = (hash ^ word) * 0x9E37'79B9'7F4A'7C15;
    hash ^= hash >> 29;
  }
  char text[17];
  std::snprintf(text, sizeof text, "%016llx", static_cast<unsigned long long>(hash));
  return text;
}

}  // namespace tcnum::test
