#include "ptx/decode/registers.hpp"

#include <algorithm>
#include <numeric>
#include <queue>
#include <utility>

#include "support/progress.hpp"

namespace tcnum::ptx::detail {
namespace {

constexpr std::uint32_t nowhere = ~std::uint32_t{0};

/// Steps that are entered only at the first, and left only at the last.
struct BasicBlock {
  std::uint32_t first;
  std::uint32_t last;
  std::vector<std::uint32_t> predecessors = {};
};

std::vector<BasicBlock> basic_blocks(std::span<const Step> steps) {
  std::vector<bool> starts(steps.size() + 1);
  starts[0] = true;
  for (std::size_t n = 0; n < steps.size(); ++n) {
    if (!steps[n].targets.empty() || steps[n].ends_path) starts[n + 1] = true;
    for (const std::uint32_t target : steps[n].targets) starts[target] = true;
  }
  std::vector<BasicBlock> blocks;
  std::vector<std::uint32_t> block_of(steps.size());
  for (std::uint32_t n = 0; n < steps.size(); ++n) {
    if (starts[n]) blocks.push_back({n, n});
    blocks.back().last = n;
    block_of[n] = static_cast<std::uint32_t>(blocks.size() - 1);
  }
  for (std::uint32_t n = 0; n < blocks.size(); ++n) {
    const Step& last = steps[blocks[n].last];
    for (const std::uint32_t target : last.targets) blocks[block_of[target]].predecessors.push_back(n);
    if (n + 1 < blocks.size() && (!last.ends_path || last.guard)) blocks[n + 1].predecessors.push_back(n);
  }
  return blocks;
}

void for_each_register(auto& step, const auto& action) {
  if (step.guard && !step.guard->is_constant) action(*step.guard);
  for (auto& operand : step.operands) {
    if (!operand.is_constant) action(operand);
  }
}

/// The steps from the first to the last at which a register may hold a value that is still needed.
struct Lifetime {
  std::uint32_t first = nowhere;
  std::uint32_t last = 0;
  std::vector<std::uint32_t> read_before_set = {};  ///< These two list basic blocks.
  std::vector<std::uint32_t> set = {};

  void include(std::uint32_t step) {
    first = std::min(first, step);
    last = std::max(last, step);
  }
};

std::vector<Lifetime> lifetimes_within_blocks(std::span<const Step> steps, std::span<const BasicBlock> blocks,
                                              std::size_t count) {
  std::vector<Lifetime> all(count);
  const auto add = [](std::vector<std::uint32_t>& list, std::uint32_t block) {
    if (list.empty() || list.back() != block) list.push_back(block);
  };
  for (std::uint32_t block = 0; block < blocks.size(); ++block) {
    for (std::uint32_t n = blocks[block].first; n <= blocks[block].last; ++n) {
      for_each_register(steps[n], [&](const Operand& operand) {
        Lifetime& life = all[operand.slot];
        life.include(n);
        if (operand.is_read && (life.set.empty() || life.set.back() != block))
          add(life.read_before_set, block);
      });
      // A step with a guard leaves the old value in some lanes.
      for_each_register(steps[n], [&](const Operand& operand) {
        if (operand.is_written && !steps[n].guard) add(all[operand.slot].set, block);
      });
    }
  }
  return all;
}

/// Follows each register back from where it is read to where it is set.
std::vector<Lifetime> lifetimes_of(std::span<const Step> steps, std::span<const RegisterUse> registers) {
  const std::vector<BasicBlock> blocks = basic_blocks(steps);
  std::vector<Lifetime> all = lifetimes_within_blocks(steps, blocks, registers.size());
  std::vector<std::uint32_t> done_for(blocks.size(), nowhere);
  for (std::uint32_t number = 0; number < all.size(); ++number) {
    Lifetime& life = all[number];
    std::vector<std::uint32_t>& open = life.read_before_set;
    while (!open.empty() && !registers[number].is_temporary) {
      const BasicBlock& block = blocks[open.back()];
      open.pop_back();
      life.include(block.first);
      tcnum::detail::checkpoint(16);
      for (const std::uint32_t before : block.predecessors) {
        if (std::exchange(done_for[before], number) == number) continue;
        life.include(blocks[before].last);
        if (!std::ranges::binary_search(life.set, before)) open.push_back(before);
      }
    }
  }
  return all;
}

}  // namespace

void allocate_registers(Program& program, std::span<const RegisterUse> registers) {
  std::vector<Lifetime> lives = lifetimes_of(program.steps, registers);
  for (const SpecialRegister& special : program.specials) lives[special.operand.slot].include(0);
  std::vector<std::uint32_t> by_start(lives.size());
  std::iota(by_start.begin(), by_start.end(), 0);
  std::ranges::stable_sort(by_start, {}, [&](std::uint32_t number) { return lives[number].first; });

  // Only registers of one width share, since lanes on other paths lie otherwise in a wider one.
  std::map<int, std::vector<std::uint32_t>> free_slots;
  std::priority_queue<std::pair<std::uint32_t, std::uint32_t>,
                      std::vector<std::pair<std::uint32_t, std::uint32_t>>, std::greater<>>
      ends;
  std::vector<std::uint32_t> slot_of(lives.size());
  for (const std::uint32_t number : by_start) {
    if (lives[number].first == nowhere) break;
    for (; !ends.empty() && ends.top().first < lives[number].first; ends.pop())
      free_slots[registers[ends.top().second].slots].push_back(slot_of[ends.top().second]);
    std::vector<std::uint32_t>& unused = free_slots[registers[number].slots];
    if (unused.empty())
      unused.push_back(std::exchange(program.slots, program.slots + registers[number].slots));
    slot_of[number] = unused.back();
    unused.pop_back();
    ends.emplace(lives[number].last, number);
  }
  for (Step& step : program.steps)
    for_each_register(step, [&](Operand& operand) { operand.slot = slot_of[operand.slot]; });
  for (SpecialRegister& special : program.specials) special.operand.slot = slot_of[special.operand.slot];
}

}  // namespace tcnum::ptx::detail
