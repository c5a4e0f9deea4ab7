// The instructions of mbarrier. One that is .relaxed orders as much as the others, as it would beside a
// fence.
#include "ptx/instructions/async/rows.hpp"

namespace tcnum::ptx::detail {
namespace {

/// What an arrival returns: the phase in the low word, and the pending count in the high one.
std::uint64_t state_of(const Mbarrier& barrier) {
  return std::uint64_t{barrier.pending()} << 32 | barrier.phase();
}

Space take_mbarrier_modifiers(Decoder& d) {
  d.require(80);
  d.take_ordering();
  d.take_type({Type::b64});
  return d.take_space();
}

void mbarrier_init(Decoder& d) {
  OperandList operands(d);
  const Pointer barrier = operands.pointer(take_mbarrier_modifiers(d));
  const std::size_t count = operands.source(Type::u32);
  operands.emit_for_each_lane([=](Warp& warp, const Step& step, int lane) {
    Mbarrier::initialise(warp, barrier.place(warp, step, lane, Mbarrier::bytes),
                         word_of(warp, step[count], lane));
  });
}

void mbarrier_inval(Decoder& d) {
  OperandList operands(d);
  const Pointer barrier = operands.pointer(take_mbarrier_modifiers(d));
  operands.emit_for_each_lane([=](Warp& warp, const Step& step, int lane) {
    Mbarrier::invalidate(warp, barrier.place(warp, step, lane, Mbarrier::bytes));
  });
}

void mbarrier_transaction(Decoder& d, std::int64_t sign) {
  d.require(90);
  OperandList operands(d);
  const Pointer pointer = operands.pointer(take_mbarrier_modifiers(d));
  const std::size_t count = operands.source(Type::u32);
  operands.emit([=](Warp& warp, const Step& step) {
    for_each_mbarrier(warp, step, pointer, [&](Mbarrier& barrier, int lane) {
      barrier.expect_bytes(warp, sign * word_of(warp, step[count], lane));
    });
  });
}

void mbarrier_arrive(Decoder& d, bool drops) {
  const bool expects_bytes = d.take("expect_tx");
  const bool must_not_complete = d.take("noComplete");
  if (expects_bytes) d.require(90);
  const Space space = take_mbarrier_modifiers(d);

  OperandList operands(d);
  const Term& result = d.next();
  std::optional<std::size_t> state;
  if (result.kind != Term::Kind::sink) state = operands.add(d.result(result, Type::b64));
  const Pointer pointer = operands.pointer(space);
  const std::size_t bytes = operands.add(expects_bytes ? d.source(Type::u32) : d.constant(Type::u32, 0));
  const std::size_t count = operands.add(d.has_operand() ? d.source(Type::u32) : d.constant(Type::u32, 1));

  operands.emit([=](Warp& warp, const Step& step) {
    Lanes<std::uint64_t> states{};
    for_each_mbarrier(warp, step, pointer, [&](Mbarrier& barrier, int lane) {
      const std::uint32_t phase = barrier.phase();
      const std::uint32_t arrivals = word_of(warp, step[count], lane);
      states[lane] = state_of(barrier);
      if (expects_bytes) barrier.expect_bytes(warp, word_of(warp, step[bytes], lane));
      if (drops) barrier.drop(arrivals);
      barrier.arrive(warp, arrivals);
      if (must_not_complete && barrier.phase() != phase) fault(FaultKind::misuse, "completes a phase");
    });
    if (state) warp.write(step[*state], states);
  });
}

/// try_wait may give up at any time, so it is test_wait. A state and a parity both have the parity in bit 0.
void mbarrier_wait(Decoder& d) {
  d.take("parity");
  const Space space = take_mbarrier_modifiers(d);
  OperandList operands(d);
  const std::size_t result = operands.add(d.result(Type::pred));
  const Pointer pointer = operands.pointer(space);
  const std::size_t phase = operands.source(Type::b32);
  if (d.has_operand()) d.next();  // For how long to try.

  operands.emit([=](Warp& warp, const Step& step) {
    Lanes<bool> has_ended{};
    const Mbarrier* seen = nullptr;
    for_each_mbarrier(warp, step, pointer, [&](const Mbarrier& barrier, int lane) {
      has_ended[lane] = barrier.has_ended(word_of(warp, step[phase], lane));
      if (!has_ended[lane]) {
        warp.poll();
      } else if (std::exchange(seen, &barrier) != &barrier) {
        barrier.acquire(warp);
      }
    });
    warp.write(step[result], has_ended);
  });
}

void mbarrier_pending_count(Decoder& d) {
  take_mbarrier_modifiers(d);
  d.compute([](std::uint64_t state) { return static_cast<std::uint32_t>(state >> 32); });
}

}  // namespace

Rows mbarrier_rows() {
  return {
      {"mbarrier.init", mbarrier_init},
      {"mbarrier.inval", mbarrier_inval},
      {"mbarrier.expect_tx", [](Decoder& d) { mbarrier_transaction(d, 1); }},
      {"mbarrier.complete_tx", [](Decoder& d) { mbarrier_transaction(d, -1); }},
      {"mbarrier.arrive", [](Decoder& d) { mbarrier_arrive(d, false); }},
      {"mbarrier.arrive_drop", [](Decoder& d) { mbarrier_arrive(d, true); }},
      {"mbarrier.test_wait", mbarrier_wait},
      {"mbarrier.try_wait",
       [](Decoder& d) {
         d.require(90);
         mbarrier_wait(d);
       }},
      {"mbarrier.pending_count", mbarrier_pending_count},
  };
}

}  // namespace tcnum::ptx::detail
