#include "ptx/machine/global_memory.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ptx/machine/fault.hpp"

namespace tcnum::ptx::detail {
namespace {

// A granule's claim is 0, or this, or the even number of the one cluster that read it, or that plus 1 once
// that cluster has written it.
constexpr std::uint32_t read_by_several = 1;

/// The one of these sorted spans that has all the bytes, or null.
template <class Span>
const Span* find_among(const std::vector<Span>& spans, std::uint64_t address, std::uint64_t size) {
  const auto after = std::ranges::upper_bound(spans, address, {}, &Span::first);
  return after != spans.begin() && after[-1].has(address, size) ? &after[-1] : nullptr;
}

/// Says where the access lies from the nearest of the spans.
template <class Span>
[[noreturn]] void refuse_access(const std::vector<Span>& spans, const char* verb, std::uint64_t address,
                                std::uint64_t size) {
  const auto distance = [=](const Span& each) {
    return address < each.first ? each.first - address : address - std::min(address, each.end);
  };
  const auto nearest = std::ranges::min_element(spans, {}, distance);
  if (nearest == spans.end() || distance(*nearest) > 1 << 24)
    fault(FaultKind::address, verb, " ", size, " bytes at the address ", to_hex(f64, address),
          ", which is in no allocation");
  fault(FaultKind::address, verb, " ", size, " bytes at the offset ",
        static_cast<std::int64_t>(address - nearest->first), " of ", nearest->name, ", which has ",
        nearest->end - nearest->first, " bytes");
}

template <class Span>
void add_span(std::vector<Span>& spans, const AddressSpace::Span& next) {
  if (spans.empty() || next.first >= spans.back().end)
    static_cast<AddressSpace::Span&>(spans.emplace_back()) = next;
  spans.back().end = std::max(spans.back().end, next.end);
}

}  // namespace

AddressSpace::AddressSpace(std::vector<Allocation> allocations) {
  const auto start_of = [](const Allocation& each) { return std::bit_cast<std::uintptr_t>(each.data); };
  std::ranges::stable_sort(allocations, {}, start_of);
  for (const Allocation& each : allocations) {
    if (each.bytes == 0) continue;
    const Span span{start_of(each), start_of(each) + each.bytes,
                    each.name.empty() ? "an allocation" : each.name};
    if (span.first == 0 || span.end < span.first)
      fail("an allocation of ", each.bytes, " bytes has no valid address");
    add_span(regions_, span);
    if (each.is_writable) add_span(regions_.back().writable, span);
  }
}

const AddressSpace::Region& AddressSpace::find(std::uint64_t address, std::uint64_t size) const {
  const Region* const found = find_among(regions_, address, size);
  if (found == nullptr) refuse_access(regions_, "reaches", address, size);
  return *found;
}

void AddressSpace::watch_for_conflicts(bool watches) {
  for (Region& region : regions_) {
    region.claims.reset();
    if (!watches || region.writable.empty()) continue;
    const std::uint64_t count = (region.end - region.first) / granule + 2;
    region.claims.reset(static_cast<std::uint32_t*>(std::calloc(count, sizeof(std::uint32_t))));
    if (!region.claims) throw std::bad_alloc();
  }
}

std::atomic_ref<std::uint32_t> GlobalMemory::claim_of(std::uint64_t granule) const {
  return std::atomic_ref(last_->claims[granule - last_->first / AddressSpace::granule]);
}

void GlobalMemory::claim_to_read(std::uint64_t address, std::uint64_t size) {
  for (std::uint64_t n = address / AddressSpace::granule; n * AddressSpace::granule < address + size; ++n) {
    const std::atomic_ref claim = claim_of(n);
    std::uint32_t seen = claim.load(std::memory_order_relaxed);
    while (seen != read_by_several && (seen & ~1U) != claimant_) {
      if (seen % 2 == 1) throw Conflict();
      if (claim.compare_exchange_weak(seen, seen == 0 ? claimant_ : read_by_several,
                                      std::memory_order_relaxed))
        break;
    }
  }
}

std::byte* GlobalMemory::to_write(std::uint64_t address, std::uint64_t size) {
  const AddressSpace::Region& own = region(address, size);
  if (own.writable.empty()) fault(FaultKind::address, "writes to ", own.name, ", which is read-only");
  if (find_among(own.writable, address, size) == nullptr)
    refuse_access(own.writable, "writes", address, size);
  constexpr std::uint64_t granule = AddressSpace::granule;
  for (std::uint64_t n = address / granule; own.claims && n * granule < address + size; ++n) {
    const std::atomic_ref claim = claim_of(n);
    std::uint32_t seen = claim.load(std::memory_order_relaxed);
    if (seen == claimant_ + 1) continue;
    if ((seen != 0 && seen != claimant_) ||
        !claim.compare_exchange_strong(seen, claimant_ + 1, std::memory_order_relaxed))
      throw Conflict();
    const std::uint64_t first = std::max(n * granule, own.first);
    Overwritten& old = overwritten_.emplace_back(
        Overwritten{first, static_cast<std::uint8_t>(std::min((n + 1) * granule, own.end) - first), {}});
    std::memcpy(old.bytes.data(), pointer_to(first), old.size);
  }
  return pointer_to(address);
}

void GlobalMemory::undo() {
  // A granule may reach into memory that is read-only.
  for (const Overwritten& old : overwritten_) {
    for (std::size_t n = 0; n < old.size; ++n) {
      if (pointer_to(old.address)[n] != old.bytes[n]) pointer_to(old.address)[n] = old.bytes[n];
    }
  }
  overwritten_.clear();
}

}  // namespace tcnum::ptx::detail
