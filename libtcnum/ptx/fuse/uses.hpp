// Which values a kernel needs, and what reads each.
#pragma once

#include "ptx/fuse/graph.hpp"

namespace tcnum::ptx::detail::fusion {

/// A flag for each value.
using Marks = std::vector<bool>;

class Uses {
 public:
  explicit Uses(const Graph& graph);

  bool is_live(Index value) const { return is_live_[value]; }
  /// The live ones, once for each time that they read it.
  const std::vector<Index>& readers(Index value) const { return readers_[value]; }
  /// For a load from a fixed place in local memory, what was stored there last. Otherwise `none`.
  Index stored(Index load) const { return stored_[load]; }
  bool is_local_store(Index value) const { return local_address(graph_[value], "st").has_value(); }

  /// What the effects of the chosen blocks need, without looking behind the values in `stops`.
  Marks needed(const std::vector<bool>& blocks, const Marks& stops) const;
  /// Adds all that depends on the marked values.
  void spread(Marks& marks) const;

 private:
  template <class Visit>
  void each_source(Index value, const Visit& visit) const;
  std::optional<std::uint64_t> local_address(const Value& value, std::string_view opcode) const;
  void follow_local_memory();

  const Graph& graph_;
  Marks is_live_;
  std::vector<std::vector<Index>> readers_;
  std::vector<Index> stored_;
};

/// Whether the operation is skipped, or runs, whatever the data.
bool never_runs(const Graph& graph, const Value& value);
bool always_runs(const Graph& graph, const Value& value);

}  // namespace tcnum::ptx::detail::fusion
