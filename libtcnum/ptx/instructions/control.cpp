// Branches, the end of a thread, and the calls that the driver would serve.
#include "ptx/decode/table.hpp"
#include "ptx/instructions/printf.hpp"

namespace tcnum::ptx::detail {
namespace {

void branch(Decoder& d) {
  d.take("uni");
  const std::uint32_t label = d.label(d.next());
  Step& made = d.emit({}, [](Warp& warp, const Step& step) { warp.jump(warp.active, step.targets[0]); });
  made.targets = {label};
  made.ends_path = true;
}

void branch_by_index(Decoder& d) {
  d.take("uni");
  Step& made = d.emit({d.source(Type::u32)}, [](Warp& warp, const Step& step) {
    const Lanes<std::uint32_t> indices = warp.read<std::uint32_t>(step[0]);
    for_each_lane(warp.active, [&](int lane) {
      warp.culprit = lane;
      if (indices[lane] >= step.targets.size())
        fault(FaultKind::misuse, "has the index ", indices[lane], ", but ", step.targets.size(), " targets");
      warp.jump(Mask{1} << lane, step.targets[indices[lane]]);
    });
  });
  for (const Term& each : d.next().items) made.targets.push_back(d.label(each));
  made.ends_path = true;
}

void end_thread(Decoder& d) {
  d.emit({}, [](Warp& warp, const Step&) { warp.exit(warp.active); }).ends_path = true;
}

void trap(Decoder& d) {
  d.emit({}, [](Warp&, const Step&) { fault(FaultKind::trap, "ends the kernel"); }).ends_path = true;
}

void nanosleep(Decoder& d) {
  d.source(d.take_type({Type::u32, Type::b32}));
  d.emit({}, [](Warp& warp, const Step&) { warp.poll(); });
}

/// The generic addresses of a call's result and parameters.
std::vector<std::uint64_t> take_parameters(Decoder& d, std::size_t count) {
  std::vector<std::uint64_t> addresses;
  while (addresses.size() < count) {
    if (d.peek().space != Space::parameter) d.refuse("needs variables in .param");
    addresses.push_back(d.next().value);
  }
  return addresses;
}

template <class T>
T parameter(Warp& warp, int lane, std::uint64_t address) {
  T value{};
  warp.load(Space::generic, address, lane, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

void call_vprintf(Decoder& d) {
  d.emit({}, [at = take_parameters(d, 3)](Warp& warp, const Step&) {
    for_each_lane(warp.active, [&](int lane) {
      const int count = print_formatted(warp, lane, parameter<std::uint64_t>(warp, lane, at[1]),
                                        parameter<std::uint64_t>(warp, lane, at[2]));
      warp.store(Space::generic, at[0], lane, std::as_bytes(std::span(&count, 1)));
    });
  });
}

void call_assertfail(Decoder& d) {
  d.emit({}, [at = take_parameters(d, 5)](Warp& warp, const Step&) {
    const int lane = warp.culprit;
    const auto text = [&](std::size_t n) {
      return read_text(warp, lane, parameter<std::uint64_t>(warp, lane, at[n]));
    };
    fault(FaultKind::assertion, "reports that the assertion `", printable(text(0)), "` at ",
          printable(text(1)), ":", parameter<std::uint32_t>(warp, lane, at[2]), " fails");
  });
}

}  // namespace

Rows control_rows() {
  return {{"bra", branch},
          {"brx.idx", branch_by_index},
          {"exit", end_thread},
          {"trap", trap},
          {"brkpt", trap},
          {"nanosleep", nanosleep},
          {"call.vprintf", call_vprintf},
          {"call.__assertfail", call_assertfail}};
}

}  // namespace tcnum::ptx::detail
