#include "ptx/machine/races.hpp"

#include <cstring>
#include <span>

#include "ptx/machine/fault.hpp"

namespace tcnum::ptx::detail {
namespace {

constexpr std::size_t spare_nodes = 1 << 14;

}  // namespace

void RaceDetector::reset(std::size_t bytes, const Program& program) {
  program_ = &program;
  granules_.assign((bytes + granule - 1) / granule, 0);
  histories_.resize(granules_.size() * granule);
  nodes_.assign(1, {});
  most_nodes_ = spare_nodes + bytes / 4;
}

template <std::uint32_t size>
void RaceDetector::read_words(const Lanes<std::uint32_t>& addresses, const Accessor& by, int& lane) {
  const Access access{by.epoch, kept_apart};
  if (word_origins_.size() <= by.epoch.agent) word_origins_.resize(by.epoch.agent + 1);
  word_origins_[by.epoch.agent].resize(histories_.size() / 4);
  std::uint32_t* const origins = word_origins_[by.epoch.agent].data();
  const std::uint32_t origin = by.origin;
  // The last change that was looked up.
  History old = varied;
  History now = varied;
  for (int n = 0; n < warp_size; ++n) {
    const std::uint32_t address = addresses[n];
    if (n > 0 && address == addresses[n - 1]) continue;
    std::fill_n(origins + address / 4, size / 4, origin);
    History& whole = granules_[address / granule];
    History* const bytes = &histories_[address];
    const History own = whole == varied ? bytes[0] : whole;
    if (own != old && nodes_[own].last_change == access) now = nodes_[old = own].became;
    if (own == old && whole != varied && (size == granule || now == own)) {
      whole = now;
    } else if (own == old && whole == varied &&
               std::memcmp(bytes, bytes + 1, (size - 1) * sizeof(History)) == 0) {
      std::fill_n(bytes, size, now);
    } else {
      lane = n;
      note_any(address, size, access, by.knows);
      old = varied;  // Collecting garbage changes the numbers.
    }
  }
}

template void RaceDetector::read_words<4>(const Lanes<std::uint32_t>&, const Accessor&, int&);
template void RaceDetector::read_words<8>(const Lanes<std::uint32_t>&, const Accessor&, int&);
template void RaceDetector::read_words<16>(const Lanes<std::uint32_t>&, const Accessor&, int&);

void RaceDetector::note_any(std::uint32_t address, std::uint32_t size, Access access, const Clock& knows) {
  if (nodes_.size() > most_nodes_) collect_garbage();
  const auto changed = [&](History old, std::uint32_t at) {
    return nodes_[old].last_change == access ? nodes_[old].became : after(old, access, knows, at);
  };
  for (std::uint32_t first = address, end = 0; first < address + size; first = end) {
    const std::uint32_t start = first / granule * granule;
    end = std::min(address + size, start + granule);
    const bool covers_it = end - first == granule;
    History& whole = granules_[first / granule];
    const std::span<History, granule> bytes(&histories_[start], granule);
    if (whole != varied) {
      if (const History now = changed(whole, first); covers_it || now == whole) {
        whole = now;
        continue;
      }
      std::ranges::fill(bytes, whole);
      whole = varied;
    }
    History old = varied;
    History now = varied;
    for (std::uint32_t at = first; at < end; ++at) {
      if (histories_[at] != old) now = changed(old = histories_[at], at);
      histories_[at] = now;
    }
    if (end == start + granule && std::ranges::count(bytes, now) == granule) whole = now;
  }
}

RaceDetector::History RaceDetector::after(History history, const Access& access, const Clock& knows,
                                          std::uint32_t address) {
  const bool is_repeated = history != 0 && nodes_[history].access == access;
  if (access.kind == Kind::write || (access.kind == Kind::read && !is_repeated))
    check(history, access, knows, address);
  History changed = history;
  if (access.kind == Kind::write && !access.is_atomic) {
    changed = add(access, 0);
  } else if (!is_repeated) {
    changed = add(access, without_needless(history, access, knows));
  }
  nodes_[history].last_change = access;
  return nodes_[history].became = changed;
}

void RaceDetector::check(History history, const Access& access, const Clock& knows,
                         std::uint32_t address) const {
  const auto refuse = [&](const Access& other) {
    const Origin& origin =
        program_->origins[other.origin == kept_apart ? word_origins_[other.epoch.agent][address / 4]
                                                     : other.origin];
    fault(FaultKind::race, access.kind == Kind::read ? "reads" : "writes", " the byte ",
          address - shared_start, " of shared memory, but no barrier or wait orders it after the ",
          other.kind == Kind::read ? "read" : "write", " by ", origin.spelling, " at ", origin.location);
  };
  // Of the plain writes that stored the present value, a read needs to follow only one.
  const Access* unordered_write = nullptr;
  bool follows_a_write = false;
  for (; history != 0; history = nodes_[history].before) {
    const Access& other = nodes_[history].access;
    const bool is_read = access.kind == Kind::read;
    if ((is_read && other.kind == Kind::read) || (access.is_atomic && other.is_atomic)) continue;
    const bool is_ordered = other.epoch == access.epoch || knows.knows(other.epoch);
    if (other.kind == Kind::read || (other.is_atomic && other.kind == Kind::write) || !is_read) {
      if (!is_ordered) refuse(other);
    } else if (is_ordered) {
      follows_a_write = true;
    } else {
      unordered_write = &other;
    }
  }
  if (unordered_write != nullptr && !follows_a_write) refuse(*unordered_write);
}

/// Whatever would race with an access of the same sort that this one follows also races with this one. The
/// first write stays, since a read may follow it alone.
RaceDetector::History RaceDetector::without_needless(History history, const Access& access,
                                                     const Clock& knows) {
  if (history == 0) return 0;
  const Node node = nodes_[history];
  const History rest = without_needless(node.before, access, knows);
  const Access& other = node.access;
  const bool is_own = other.epoch.agent == access.epoch.agent;
  const bool is_alike = other.kind == access.kind && other.is_atomic == access.is_atomic;
  const bool is_needless =
      access.kind == Kind::rewrite ? is_own && node.before != 0 : is_own || knows.knows(other.epoch);
  if (is_alike && is_needless) return rest;
  return rest == node.before ? history : add(other, rest);
}

RaceDetector::History RaceDetector::add(const Access& access, History before) {
  nodes_.push_back({access, before});
  return static_cast<History>(nodes_.size() - 1);
}

void RaceDetector::collect_garbage() {
  std::vector<History> moved(nodes_.size());
  const auto for_each_history = [&](const auto& action) {
    for (std::size_t n = 0; n < granules_.size(); ++n) {
      const bool is_varied = granules_[n] == varied;
      std::for_each_n(is_varied ? &histories_[n * granule] : &granules_[n], is_varied ? granule : 1, action);
    }
  };
  for_each_history([&](History history) { moved[history] = 1; });
  // A node comes after the one before it.
  for (std::size_t n = nodes_.size() - 1; n > 0; --n) moved[nodes_[n].before] |= moved[n];
  moved[0] = 0;
  History count = 1;
  nodes_[0] = {};
  for (std::size_t n = 1; n < nodes_.size(); ++n) {
    if (moved[n] == 0) continue;
    nodes_[count] = {nodes_[n].access, moved[nodes_[n].before]};
    moved[n] = count++;
  }
  nodes_.resize(count);
  for_each_history([&](History& history) { history = moved[history]; });
  most_nodes_ = spare_nodes + histories_.size() / 4 + 2 * nodes_.size();
}

}  // namespace tcnum::ptx::detail
