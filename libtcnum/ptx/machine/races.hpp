// Finds accesses to shared memory that nothing orders.
#pragma once

#include "ptx/machine/clock.hpp"
#include "ptx/machine/program.hpp"

namespace tcnum::ptx::detail {

/// Each byte has a *history*: its last writes, and the accesses since. Neighbours mostly have the same one,
/// so histories are shared, and each remembers what it last became.
class RaceDetector {
 public:
  void reset(std::size_t bytes, const Program& program);

  /// These throw a Fault at a race.
  void read(std::uint32_t address, std::uint32_t size, const Accessor& by) {
    note(address, size, by, Kind::read);
  }
  /// A warp's plain load, whose lanes each read `size` aligned bytes: 4, 8 or 16. It keeps `lane` at the one
  /// in hand.
  template <std::uint32_t size>
  void read_words(const Lanes<std::uint32_t>& addresses, const Accessor& by, int& lane);
  /// A write that changes nothing races with nothing, as when several warps store one value.
  void write(std::uint32_t address, std::uint32_t size, const Accessor& by, bool changes) {
    note(address, size, by, changes ? Kind::write : Kind::rewrite);
  }

 private:
  enum class Kind : std::uint8_t { read, write, rewrite };
  using History = std::uint32_t;  ///< The number of its latest node. 0 is the empty one.

  /// A *granule* of so many bytes has one history, unless it is `varied`. Only then do its bytes have their
  /// own.
  static constexpr std::uint32_t granule = 16;
  static constexpr History varied = ~History{0};

  /// Stands for the origin of a load of words, which is kept in `word_origins_`. All such loads of an epoch
  /// are then one access, so that a tile which they read word by word has few histories.
  static constexpr std::uint32_t kept_apart = ~std::uint32_t{0};

  struct Access {
    Epoch epoch;
    std::uint32_t origin = 0;
    Kind kind = Kind::read;
    bool is_atomic = false;

    friend bool operator==(const Access&, const Access&) = default;
  };

  struct Node {
    Access access;
    History before = 0;
    Access last_change = {{0, 0}};
    History became = 0;
  };

  void note(std::uint32_t address, std::uint32_t size, const Accessor& by, Kind kind) {
    const Access access{by.epoch, by.origin, kind, by.is_atomic};
    if (size == granule && address % granule == 0) {
      History& whole = granules_[address / granule];
      if (whole != varied && nodes_[whole].last_change == access) {
        whole = nodes_[whole].became;
        return;
      }
    }
    note_any(address, size, access, by.knows);
  }
  void note_any(std::uint32_t address, std::uint32_t size, Access access, const Clock& knows);
  History after(History history, const Access& access, const Clock& knows, std::uint32_t address);
  void check(History history, const Access& access, const Clock& knows, std::uint32_t address) const;
  History without_needless(History history, const Access& access, const Clock& knows);
  History add(const Access& access, History before);
  void collect_garbage();

  const Program* program_ = nullptr;
  std::vector<History> granules_;
  std::vector<History> histories_;  ///< By byte.
  std::vector<Node> nodes_;
  std::vector<std::vector<std::uint32_t>> word_origins_;  ///< By agent and by word, of the last such load.
  std::size_t most_nodes_ = 0;
};

}  // namespace tcnum::ptx::detail
