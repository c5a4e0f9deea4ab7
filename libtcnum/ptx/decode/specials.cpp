#include "ptx/decode/specials.hpp"

namespace tcnum::ptx::detail {
namespace {

using SpecialVector = Dim3 (*)(const Warp&, int lane);
using SpecialScalar = std::uint64_t (*)(const Warp&, int lane);

const std::map<std::string_view, SpecialVector> special_vectors{
    {"%tid", [](const Warp& w, int lane) { return place_in(w.grid.block, w.index * warp_size + lane); }},
    {"%ntid", [](const Warp& w, int) { return w.grid.block; }},
    {"%ctaid", [](const Warp& w, int) { return w.block.place; }},
    {"%nctaid", [](const Warp& w, int) { return w.grid.blocks; }},
    {"%clusterid", [](const Warp& w, int) { return place_in(w.grid.clusters(), w.cluster.number); }},
    {"%nclusterid", [](const Warp& w, int) { return w.grid.clusters(); }},
    {"%cluster_ctaid", [](const Warp& w, int) { return place_in(w.grid.cluster, w.block.rank); }},
    {"%cluster_nctaid", [](const Warp& w, int) { return w.grid.cluster; }},
};

const std::map<std::string_view, SpecialScalar> special_scalars{
    {"%laneid", [](const Warp&, int lane) -> std::uint64_t { return lane; }},
    {"%lanemask_eq", [](const Warp&, int lane) -> std::uint64_t { return 1U << lane; }},
    {"%lanemask_lt", [](const Warp&, int lane) -> std::uint64_t { return (1U << lane) - 1; }},
    {"%lanemask_le", [](const Warp&, int lane) -> std::uint64_t { return (2U << lane) - 1; }},
    {"%lanemask_gt", [](const Warp&, int lane) -> std::uint64_t { return ~((2U << lane) - 1); }},
    {"%lanemask_ge", [](const Warp&, int lane) -> std::uint64_t { return all_lanes << lane; }},
    {"%nwarpid",
     [](const Warp& w, int) -> std::uint64_t { return w.grid.card.threads_per_multiprocessor / warp_size; }},
    {"%nsmid", [](const Warp& w, int) -> std::uint64_t { return w.grid.card.multiprocessors; }},
    {"%cluster_ctarank", [](const Warp& w, int) -> std::uint64_t { return w.block.rank; }},
    {"%cluster_nctarank", [](const Warp& w, int) { return w.grid.cluster.size(); }},
    {"%is_explicit_cluster",
     [](const Warp& w, int) -> std::uint64_t { return w.grid.has_explicit_cluster ? 1 : 0; }},
    {"%dynamic_smem_size", [](const Warp& w, int) -> std::uint64_t { return w.grid.dynamic_shared_bytes; }},
};

const std::map<std::string_view, SpecialScalar> varying_scalars{
    {"%warpid", [](const Warp& w, int) -> std::uint64_t { return w.index; }},
    {"%smid",
     [](const Warp& w, int) {
       return (w.cluster.number * w.grid.cluster.size() + w.block.rank) % w.grid.card.multiprocessors;
     }},
    {"%gridid", [](const Warp&, int) -> std::uint64_t { return 1; }},
};

}  // namespace

Special find_special(std::string_view name) {
  if (const auto found = special_scalars.find(name); found != special_scalars.end()) return {found->second};
  if (const auto found = varying_scalars.find(name); found != varying_scalars.end())
    return {found->second, true};
  if (name == "%clock" || name == "%clock64" || name == "%globaltimer" || name == "%globaltimer_lo")
    return {.varies = true, .is_clock = true};
  const std::size_t dot = std::min(name.find('.'), name.size());
  const auto vector = special_vectors.find(name.substr(0, dot));
  const std::string_view axis = name.substr(dot);
  if (vector == special_vectors.end() || (axis != ".x" && axis != ".y" && axis != ".z")) return {};
  const auto member = axis == ".x" ? &Dim3::x : axis == ".y" ? &Dim3::y : &Dim3::z;
  return {[of = vector->second, member](const Warp& warp, int lane) { return of(warp, lane).*member; }};
}

}  // namespace tcnum::ptx::detail
