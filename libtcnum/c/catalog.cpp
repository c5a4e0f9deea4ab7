#include "tcnum/catalog.hpp"

#include <set>

#include "c/context.hpp"

using namespace tcnum;
using namespace tcnum::detail;

namespace {

/// The catalog in C's terms, with each architecture's rows together.
class CatalogRows {
 public:
  CatalogRows() {
    for (const Architecture& architecture : architectures()) {
      for (const Instruction& row : architecture.instructions) {
        const Model& model = row.model;
        rows.push_back({keep(architecture.name), keep(join(architecture.gpus)), keep(row.name), keep(model.a),
                        keep(model.b), keep(model.accumulation.format),
                        model.scaling ? keep(model.scaling->format) : "", keep(row.sparsity),
                        keep(row.evidence), row.m, row.n, row.k});
      }
    }
  }

  std::vector<tcnum_instruction> rows;

 private:
  const char* keep(const auto& value) { return texts_.insert(text_of(value)).first->c_str(); }

  std::set<std::string> texts_;
};

}  // namespace

tcnum_status tcnum_catalog(const char* gpu, const tcnum_instruction** rows, int64_t* count) {
  return with_status([&] {
    static const CatalogRows catalog;
    std::span wanted(catalog.rows);
    if (gpu != nullptr && *gpu != '\0') {
      const Architecture& architecture = find_architecture(gpu);
      const auto first = std::ranges::find(wanted, architecture.name, &tcnum_instruction::architecture);
      wanted = {first, architecture.instructions.size()};
    }
    required(count, "count");
    *required(rows, "rows") = wanted.data();
    *count = std::ssize(wanted);
  });
}
