// The limits of each compute capability, from the tables of NVIDIA's CUDA C++ Programming Guide.
#include <algorithm>

#include "support/text.hpp"
#include "tcnum/catalog.hpp"
#include "tcnum/ptx.hpp"

namespace tcnum::ptx {
namespace {

struct Chip {
  int capability;
  int threads;
  int blocks;
  std::size_t shared_kib;  ///< Of a multiprocessor. From sm_80 on, each block leaves 1 of them to the system.
  /// Words of the names that stand for it. The first of an architecture that has none serves all other names.
  std::vector<std::string_view> products = {};
};

const std::vector<Chip> chips{
    {75, 1024, 16, 64},
    {80, 2048, 32, 164, {"a100", "a800", "ax800", "a30", "ampere"}},
    {86, 1536, 16, 100},
    {87, 1536, 16, 164, {"orin"}},
    {89, 1536, 24, 100},
    {90, 2048, 32, 228},
    {100, 2048, 32, 228},
    {103, 2048, 32, 228},
    {110, 1536, 24, 228, {"thor", "sm101"}},
    {120, 1536, 24, 100},
    {121, 1536, 24, 100, {"gb10", "spark"}},
};

/// The A30 is no RTX A3000.
bool has_word(const std::string& name, std::string_view word) {
  return name.find(word) != std::string::npos && name.find("rtx") == std::string::npos;
}

}  // namespace

Card find_card(std::string_view gpu) {
  const Architecture& architecture = find_architecture(gpu);
  const std::string name = tcnum::detail::folded(gpu);
  const Chip* found = nullptr;
  for (const Chip& chip : chips) {
    if (std::ranges::count(architecture.targets, tcnum::detail::concat("sm_", chip.capability)) == 0)
      continue;
    const bool is_named =
        name.find(tcnum::detail::concat("sm", chip.capability)) != std::string::npos ||
        std::ranges::any_of(chip.products, [&](std::string_view word) { return has_word(name, word); });
    if (is_named || (found == nullptr && chip.products.empty())) found = &chip;
  }
  if (found == nullptr)
    tcnum::detail::fail("PTX runs on NVIDIA's GPUs from sm_75 on, and ", tcnum::detail::quoted(gpu), " is ",
                        architecture.name);
  const std::size_t reserved = found->capability >= 80 ? 1 : 0;
  return {architecture.name,      found->capability, multiprocessors_of(gpu),
          found->threads,         found->blocks,     (found->shared_kib - reserved) << 10,
          found->shared_kib << 10};
}

}  // namespace tcnum::ptx
