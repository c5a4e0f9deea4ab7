#include <algorithm>

#include "ptx/machine/machine.hpp"

namespace tcnum::ptx::detail {

Dim3 place_in(const Dim3& size, std::uint64_t n) {
  return {static_cast<std::uint32_t>(n % size.x), static_cast<std::uint32_t>(n / size.x % size.y),
          static_cast<std::uint32_t>(n / size.x / size.y)};
}

Block::Block(Cluster& own_cluster, int own_rank) : cluster(own_cluster), rank(own_rank) {
  for (std::uint64_t first = 0; first < cluster.grid.block.size(); first += warp_size)
    warps.emplace_back(*this, static_cast<int>(first / warp_size));
}

void Block::reset() {
  forget_parts();
  const Grid& grid = cluster.grid;
  const Dim3 outer = place_in(grid.clusters(), cluster.number);
  const Dim3 inner = place_in(grid.cluster, rank);
  place = {outer.x * grid.cluster.x + inner.x, outer.y * grid.cluster.y + inner.y,
           outer.z * grid.cluster.z + inner.z};
  const Program& program = grid.program;
  const std::uint64_t end = grid.dynamic_shared_bytes > 0
                                ? program.dynamic_shared_start + grid.dynamic_shared_bytes
                                : shared_start + program.signature.shared_bytes;
  shared.reset(static_cast<std::uint32_t>(end), program, grid.detects_races);
  departed = {};
  at_end = nullptr;
  for (Warp& warp : warps) warp.reset();
}

int Block::live_warps() const {
  return static_cast<int>(std::ranges::count_if(warps, [](const Warp& warp) { return warp.live != 0; }));
}

Cluster::Cluster(const Grid& own_grid, Worker& own_worker) : grid(own_grid), worker(own_worker) {
  for (std::uint64_t rank = 0; rank < grid.cluster.size(); ++rank)
    blocks.emplace_back(*this, static_cast<int>(rank));
}

void Cluster::reset(std::uint64_t n) {
  forget_parts();
  number = n;
  agents_ = 0;
  output.clear();
  for (Block& block : blocks) block.reset();
}

std::pair<Block&, std::uint32_t> Cluster::locate(std::uint64_t address) {
  const std::uint64_t rank = address >> rank_shift;
  if (rank >= blocks.size())
    fault(FaultKind::address, "reaches the shared memory of the block ", rank, " of a cluster that has ",
          blocks.size());
  if (blocks.size() > 1 && std::ranges::none_of(blocks[rank].warps, &Warp::live))
    fault(FaultKind::address, "reaches the shared memory of the block ", rank,
          " of its cluster, which has ended");
  return {blocks[rank], without_rank(address)};
}

}  // namespace tcnum::ptx::detail
