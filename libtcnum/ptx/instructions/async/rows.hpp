// What the rows of the asynchronous instructions share.
#pragma once

#include <algorithm>
#include <utility>

#include "ptx/decode/table.hpp"
#include "ptx/instructions/access.hpp"
#include "ptx/instructions/async/mbarrier.hpp"

namespace tcnum::ptx::detail {

Rows bulk_copy_rows();
Rows cluster_rows();
Rows mbarrier_rows();
Rows remote_store_rows();
Rows small_copy_rows();
Rows tensor_copy_rows();
Rows tensor_map_rows();

/// An address among a step's operands.
struct Pointer {
  std::size_t operand = 0;
  std::uint64_t offset = 0;
  Space space = Space::generic;

  Lanes<std::uint64_t> read(const Warp& warp, const Step& step) const {
    return addresses_of(warp, step[operand], offset);
  }
  SharedPlace place(const Warp& warp, const Step& step, int lane, std::uint32_t alignment) const {
    return shared_place(warp, space, read(warp, step)[lane], alignment);
  }
};

/// Gathers a step's operands, most of which an instruction may leave out. Each method gives the operand's
/// index.
class OperandList {
 public:
  explicit OperandList(Decoder& decoder) : decoder_(decoder) {}

  std::size_t add(const Operand& operand) {
    operands_.push_back(operand);
    return operands_.size() - 1;
  }
  std::size_t source(Type type) { return add(decoder_.source(type)); }
  Pointer pointer(Space space) { return pointer(decoder_.next(), space); }
  Pointer pointer(const Term& term, Space space) {
    const Address address = decoder_.address(term, space);
    return {add(address.base), address.offset, space};
  }

  Step& emit(Action action) { return decoder_.emit(std::move(operands_), std::move(action)); }

  /// A step that calls `action(warp, step, lane)` for each active lane in turn.
  template <class F>
  void emit_for_each_lane(F action) {
    emit([action](Warp& warp, const Step& step) {
      for_each_lane(warp.active, [&](int lane) { action(warp, step, warp.culprit = lane); });
    });
  }

 private:
  Decoder& decoder_;
  std::vector<Operand> operands_;
};

inline std::uint32_t word_of(const Warp& warp, const Operand& operand, int lane) {
  return warp.slots(operand)->words[lane];
}

/// Calls `action(barrier, lane)` for each active lane. They mostly name one barrier, which is then sought
/// once.
void for_each_mbarrier(Warp& warp, const Step& step, const Pointer& pointer, const auto& action) {
  const Lanes<std::uint64_t> addresses = pointer.read(warp, step);
  Mbarrier* barrier = nullptr;
  int last = 0;
  for_each_lane(warp.active, [&](int lane) {
    warp.culprit = lane;
    if (barrier == nullptr || addresses[lane] != addresses[last])
      barrier = &Mbarrier::at(warp, pointer.space, addresses[last = lane]);
    action(*barrier, lane);
  });
}

/// Drops the last operand if it is a policy for the cache.
inline void skip_cache_hint(Decoder& decoder) {
  if (take_cache_hints(decoder) && decoder.has_operand()) decoder.next();
}

}  // namespace tcnum::ptx::detail
