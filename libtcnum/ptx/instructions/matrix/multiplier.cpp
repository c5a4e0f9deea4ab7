#include "ptx/instructions/matrix/multiplier.hpp"

#include "catalog/spelling.hpp"
#include "format/random.hpp"
#include "ops/gemm/packed_operands.hpp"
#include "plan/bind.hpp"

namespace tcnum::ptx::detail {
namespace {

namespace core = tcnum::detail;

bool has_formats_of(const Unit& unit, const Unit& row) {
  const Model& own = unit.model;
  const Model& wanted = row.model;
  return own.a == wanted.a && own.b == wanted.b && own.accumulation.format == wanted.accumulation.format &&
         own.scaling == wanted.scaling && unit.sparsity == row.sparsity &&
         own.multiplication.exclusive_or == wanted.multiplication.exclusive_or;
}

/// A thread's engines, one for each row that it has met.
class MatrixEngines {
 public:
  struct Entry {
    Entry(const MatrixUnit& by, core::Meter& meter)
        : row(by.row),
          elements_per_byte(core::elements_per_byte(*row)),
          engine(*by.unit, core::choose_kernels(*by.unit, Backend::automatic, ""), largest_tile, meter) {}

    const Instruction* row;
    int elements_per_byte;
    core::Engine engine;
  };

  Entry& of(const MatrixUnit& by) {
    for (const std::unique_ptr<Entry>& entry : entries_) {
      if (entry->row == by.row) return *entry;
    }
    return *entries_.emplace_back(std::make_unique<Entry>(by, meter_));
  }

 private:
  core::Meter meter_;  ///< Not the launch's, which counts blocks.
  std::vector<std::unique_ptr<Entry>> entries_;
};

struct RoundingCount {
  std::uint64_t instructions = 0;
};

core::Source as_it_is(const MatrixView& codes) { return {codes, codes.format}; }

}  // namespace

MatrixUnit::MatrixUnit(const Instruction& own_row, const Target& target) : row(&own_row) {
  if (target.units.empty()) {
    unit = std::make_shared<Unit>(own_row);
    if (row->evidence != Evidence::measured)
      doubt =
          concat("tcnum has not measured ", own_row, ", whose evidence is ", quoted(concat(row->evidence)));
    return;
  }
  const auto found =
      std::ranges::find_if(target.units, [&](const Unit& given) { return has_formats_of(given, own_row); });
  if (found == target.units.end()) return;
  validate(*found);
  unit = std::make_shared<Unit>(*found);
}

std::string MatrixUnit::misfit() const {
  const Model& model = row->model;
  return concat("fits none of the target's units, as it needs a ", row->sparsity, " unit with A in ", model.a,
                ", B in ", model.b, " and an accumulator in ", model.accumulation.format,
                model.scaling
                    ? concat(", and ", model.scaling->format, " scales for every ", model.scaling->block)
                    : "");
}

std::vector<const Instruction*> take_rows(Decoder& in) {
  std::vector<const Instruction*> rows =
      core::rows_spelled(find_architecture(in.card.architecture), in.operation().spelling());
  if (rows.empty()) in.refuse("is no matrix instruction of ", in.card.architecture);
  while (in.take_after("")) {
  }
  return rows;
}

MatrixUnit take_unit(Decoder& in) {
  MatrixUnit by(*take_rows(in).front(), in.target);
  if (!by.unit) in.refuse(by.misfit());
  if (!by.doubt.empty()) in.remark(Remark::Kind::assumed, by.doubt);
  return by;
}

std::uint64_t next_rounding_key(Warp& warp) {
  const std::uint64_t block = warp.cluster.number * warp.grid.cluster.size() + warp.block.rank;
  return core::mix(block * warp_size + warp.index, warp.part<RoundingCount>().instructions++);
}

void multiply_tiles(Warp& warp, const MatrixUnit& by, const OperandTiles& tiles, double* sums) {
  const Unit& unit = *by.unit;
  MatrixEngines::Entry& entry = warp.worker.part<MatrixEngines>().of(by);
  const int each = entry.elements_per_byte;
  const auto unpacked = [each](const MatrixView& held, std::optional<Matrix>& room) {
    return each > 1 || held.format == e2m1 ? room.emplace(core::unpacked_along_k(held, each)).view() : held;
  };
  std::optional<Matrix> a;
  std::optional<Matrix> b;
  std::optional<Matrix> places;
  core::Inputs inputs{unit, as_it_is(unpacked(tiles.a, a)), as_it_is(unpacked(tiles.b, b).transposed())};
  inputs.keys.seed = next_rounding_key(warp);
  if (unit.is_sparse()) {
    inputs.a_index = places.emplace(core::places_of(tiles.metadata, inputs.a.view, each)).view();
    try {
      core::check_indices(unit, *inputs.a_index);
    } catch (const Error&) {
      fault(FaultKind::misuse, "has metadata that gives two elements of A the same place");
    }
  }
  if (unit.model.scaling) {
    inputs.a_scale = as_it_is(tiles.a_scale);
    inputs.b_scale = as_it_is(tiles.b_scale.transposed());
  }
  const Index columns = tiles.b.shape.rows;
  const Index k = by.row->k;
  entry.engine.run(inputs, {{}, tiles.a.shape.rows, columns, columns}, {0, k, core::round_up(k, unit.k)},
                   sums);
}

}  // namespace tcnum::ptx::detail
