// Tensor memory, and the instructions with which a warp allocates, reads and writes it.
#include "ptx/instructions/matrix/tensor_memory.hpp"

#include "ptx/instructions/matrix/rows.hpp"

namespace tcnum::ptx::detail {
namespace {

void check_column_count(std::uint32_t count) {
  if (count < 32 || count > TensorMemory::columns || !std::has_single_bit(count))
    fault(FaultKind::misuse, "names ", count, " columns, and needs a power of two from 32 to 512");
}

/// Which word of tensor memory a thread's register goes with, counted from the instruction's address.
struct TensorShape {
  std::string_view name;
  int registers;  ///< For each repeat.
  TensorAddress (*place)(int thread, int index);
};

constexpr TensorShape tensor_shapes[] = {
    {"32x32b", 1,
     [](int t, int i) {
       return TensorAddress{t, i};
     }},
    {"16x32bx2", 1,
     [](int t, int i) {
       return TensorAddress{t % 16, i};
     }},
    {"16x64b", 1,
     [](int t, int i) {
       return TensorAddress{t / 4 + t % 2 * 8, t / 2 % 2 + i * 2};
     }},
    {"16x128b", 2,
     [](int t, int i) {
       return TensorAddress{t / 4 + i % 2 * 8, t % 4 + i / 2 * 4};
     }},
    {"16x256b", 4,
     [](int t, int i) {
       return TensorAddress{t / 4 + i / 2 % 2 * 8, t % 4 * 2 + i % 2 + i / 4 * 8};
     }},
};

struct TensorTransfer {
  const TensorShape* shape = nullptr;
  TensorMemory::Use use = TensorMemory::Use::read;
  int parts = 1;        ///< 2 if each half of a register has a column of its own.
  int second_half = 0;  ///< The columns by which the last 16 threads are further on.
  std::uint64_t offset = 0;

  /// The step has the address, and then the registers.
  void operator()(Warp& warp, const Step& step) const {
    const Lanes<std::uint64_t> addresses = addresses_of(warp, step[0], offset);
    if (std::ranges::count(addresses, addresses[0]) != warp_size)
      fault(FaultKind::misuse, "has an address that differs between the lanes of its warp");
    const TensorAddress start = TensorAddress::of(addresses[0]);
    const int own = warp.index % 4 * warp_size;
    if (start.lane < own || start.lane + shape->place(warp_size - 1, 3).lane >= own + warp_size) {
      fault(FaultKind::address, "starts at lane ", start.lane,
            " of tensor memory, but its warp reaches only the lanes ", own, " to ", own + warp_size - 1);
    }
    TensorMemory& memory = warp.block.part<TensorMemory>();
    for (int index = 0; index + 1 < std::ssize(step.operands); ++index) {
      for (int thread = 0; thread < warp_size; ++thread) {
        const TensorAddress place = shape->place(thread, index);
        const TensorAddress at = start.on(place.lane, place.column * parts + thread / 16 * second_half);
        const auto word = [&](int part) -> std::uint32_t& {
          return memory.for_warp(at.on(0, part), use, warp.clock);
        };
        if (use == TensorMemory::Use::read) {
          warp.slots_to_write(step[index + 1])->words[thread] =
              parts == 1 ? word(0) : (word(0) & 0xFFFF) | word(1) << 16;
          continue;
        }
        const std::uint32_t value = warp.slots(step[index + 1])->words[thread];
        word(0) = parts == 1 ? value : value & 0xFFFF;
        if (parts == 2) word(1) = value >> 16;
      }
    }
  }
};

template <TensorMemory::Use use>
void decode_tensor_transfer(Decoder& in) {
  constexpr bool is_load = use == TensorMemory::Use::read;
  require_tensor_memory(in);
  const TensorShape* shape =
      std::ranges::find_if(tensor_shapes, [&](const auto& each) { return in.take(each.name); });
  const std::string_view repeats = in.take_one({"x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128"});
  if (shape == std::end(tensor_shapes) || repeats.empty()) in.refuse("needs a shape and a number of repeats");
  if (in.take("red")) in.refuse("is not supported with .red");
  const int count = shape->registers * std::stoi(std::string(repeats.substr(1)));
  TensorTransfer transfer{shape, use, in.take(is_load ? "pack::16b" : "unpack::16b") ? 2 : 1};
  in.take_type({Type::b32});

  std::vector<Operand> registers;
  if (is_load) registers = in.results(Type::b32, count);
  const Address address = in.address(Space::shared);
  if (shape->name == "16x32bx2") transfer.second_half = take_selector(in, "an offset", TensorMemory::columns);
  if (!is_load) registers = in.sources(Type::b32, count);
  transfer.offset = address.offset;
  registers.insert(registers.begin(), address.base);
  emit_for_whole_warp(in, std::move(registers), transfer);
}

void check_that_all_is_freed(Block& block) {
  if (block.part<TensorMemory>().is_in_use())
    fault(FaultKind::misuse, "ends its block with tensor memory still allocated");
}

// Each block of a pair allocates for itself, and so gets the same columns as the other.

void decode_tensor_allocation(Decoder& in) {
  take_block_count(in);
  const Space space = in.take_space();
  in.take_type({Type::b32});
  const Address address = in.address(space);
  emit_for_whole_warp(in, {address.base, in.source(Type::b32)},
                      [space, offset = address.offset](Warp& warp, const Step& step) {
                        const std::optional<int> first =
                            warp.block.part<TensorMemory>().allocate(warp.first<std::uint32_t>(step[1]));
                        if (!first) return warp.wait(warp.active, "for free columns of tensor memory");
                        warp.block.at_end = check_that_all_is_freed;
                        warp.store(space, addresses_of(warp, step[0], offset)[0], 0,
                                   std::as_bytes(std::span(&*first, 1)));
                        warp.changed();
                      });
}

void decode_tensor_release(Decoder& in) {
  take_block_count(in);
  in.take_type({Type::b32});
  emit_for_whole_warp(in, {in.source(Type::b32), in.source(Type::b32)}, [](Warp& warp, const Step& step) {
    warp.block.part<TensorMemory>().free(TensorAddress::of(warp.first<std::uint32_t>(step[0])).column,
                                         warp.first<std::uint32_t>(step[1]));
    warp.changed();
  });
}

void decode_tensor_permit(Decoder& in) {
  take_block_count(in);
  emit_for_whole_warp(in, {}, [](Warp& warp, const Step&) { warp.block.part<TensorMemory>().relinquish(); });
}

/// A warp's own loads and stores are done at once.
void decode_tensor_wait(Decoder& in) {
  require_tensor_memory(in);
  emit_for_whole_warp(in, {}, [](Warp&, const Step&) {});
}

void decode_tensor_fence(Decoder& in) {
  require_tensor_memory(in);
  in.emit({}, [](Warp&, const Step&) {});
}

}  // namespace

std::optional<int> TensorMemory::allocate(std::uint32_t count) {
  check_column_count(count);
  if (!may_allocate_) fault(FaultKind::misuse, "allocates after its block has given up the right to");
  const auto size = static_cast<int>(count);
  for (int first = 0; first < columns; first += size) {
    if ((allocated_ & units_of(first, size)) != 0) continue;
    allocated_ |= units_of(first, size);
    return first;
  }
  return std::nullopt;
}

void TensorMemory::free(int first, std::uint32_t count) {
  check_column_count(count);
  check({0, first}, static_cast<int>(count));
  allocated_ &= ~units_of(first, static_cast<int>(count));
}

void TensorMemory::check(const TensorAddress& first, int count) const {
  if (first.lane >= lanes)
    fault(FaultKind::address, "reaches lane ", first.lane, " of tensor memory, which has 128");
  if (first.column + count > columns || (units_of(first.column, count) & ~allocated_) != 0) {
    fault(FaultKind::address, "reaches tensor memory that is not allocated, between the columns ",
          first.column, " and ", first.column + count - 1);
  }
}

std::span<std::uint32_t> TensorMemory::for_queue(const TensorAddress& first, int count, Use use,
                                                 const Epoch& epoch) {
  check(first, count);
  for (LastUses& last : std::span(uses_).subspan(first.lane / watched_lanes * columns + first.column, count))
    (use == Use::read ? last.read : last.write) = epoch;
  return std::span(words_).subspan(first.lane * columns + first.column, count);
}

std::uint32_t& TensorMemory::for_warp(const TensorAddress& at, Use use, const Clock& knows) {
  check(at, 1);
  const LastUses& last = uses_[at.lane / watched_lanes * columns + at.column];
  const auto is_pending = [&](const Epoch& epoch) { return epoch.time > 0 && !knows.knows(epoch); };
  if (is_pending(last.write) || (use == Use::write && is_pending(last.read))) {
    fault(FaultKind::race, use == Use::read ? "reads" : "writes", " column ", at.column,
          " of tensor memory without waiting for the commit of a tcgen05.mma or tcgen05.cp that uses it");
  }
  return words_[at.lane * columns + at.column];
}

void require_tensor_memory(const Decoder& in) { require_between(in, 100, 110); }

int take_block_count(Decoder& in) {
  require_tensor_memory(in);
  const std::string_view group = in.take_one({"cta_group::1", "cta_group::2"});
  if (group.empty()) in.refuse("needs .cta_group::1 or .cta_group::2");
  return group.back() - '0';
}

Rows tensor_memory_rows() {
  return {{"tcgen05.alloc", decode_tensor_allocation},
          {"tcgen05.dealloc", decode_tensor_release},
          {"tcgen05.relinquish_alloc_permit", decode_tensor_permit},
          {"tcgen05.ld", decode_tensor_transfer<TensorMemory::Use::read>},
          {"tcgen05.st", decode_tensor_transfer<TensorMemory::Use::write>},
          {"tcgen05.wait::ld", decode_tensor_wait},
          {"tcgen05.wait::st", decode_tensor_wait},
          {"tcgen05.fence::before_thread_sync", decode_tensor_fence},
          {"tcgen05.fence::after_thread_sync", decode_tensor_fence}};
}

}  // namespace tcnum::ptx::detail
