// The catalog against results from real GPUs: those under data/, and those under the folders that the
// variable TCNUM_CAPTURES lists between colons.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <sstream>

#include "helpers/random.hpp"
#include "published_errors.hpp"
#include "tcnum/vector_file.hpp"

namespace tcnum::test {
namespace {

struct Capture {
  std::string path;
  VectorFile file;
  bool is_ours;

  /// Or null, for a whole product by a library.
  const Instruction* row() const {
    return file.metadata.contains("instruction") ? unit_of(file).row : nullptr;
  }
};

void add_captures(std::vector<Capture>& all, const std::filesystem::path& folder, bool is_ours) {
  const auto paths = find_vector_files({&folder, 1});
  if (paths.empty()) throw Error("there is no vector file in " + folder.native());
  for (const auto& path : paths) {
    if (path.parent_path().filename() == "kernels") continue;
    VectorFile file = read_vector_file(path);
    const auto options = file.metadata.find("options");
    const bool unknown = options != file.metadata.end() && options->second == "unknown";
    const bool is_copy =
        std::any_of(all.begin(), all.end(), [&](const Capture& each) { return each.file == file; });
    if (!unknown && !is_copy) all.push_back({path, std::move(file), is_ours});
  }
}

const std::vector<Capture>& captures() {
  static const std::vector<Capture> all = [] {
    std::vector<Capture> found;
    add_captures(found, TCNUM_DATA_DIR, true);
    const char* variable = std::getenv("TCNUM_CAPTURES");
    std::istringstream folders(variable != nullptr ? variable : "");
    for (std::string folder; std::getline(folders, folder, ':');) {
      if (!folder.empty()) add_captures(found, folder, false);
    }
    return found;
  }();
  return all;
}

TEST(Vectors, MatchOnTheReference) {
  // Every file, unless TCNUM_TEST_EFFORT is below 1.
  const auto stride = static_cast<std::size_t>(std::max(1, 100 / cases(100)));
  for (std::size_t i = 0; i < captures().size(); i += stride) {
    const Capture& capture = captures()[i];
    const Verification result = verify(capture.file, {.backend = Backend::reference});
    EXPECT_EQ(result.mismatches, 0) << capture.path << ": " << result;
  }
}

TEST(Vectors, MatchOnEverySimdTarget) {
  std::vector<std::string> targets = simd_targets();
  targets.resize(std::min(targets.size(), static_cast<std::size_t>(cases(static_cast<int>(targets.size())))));
  ASSERT_FALSE(targets.empty());
  for (const Capture& capture : captures()) {
    for (const std::string& target : targets) {
      const Verification result = verify(capture.file, {.backend = Backend::simd, .simd_target = target});
      EXPECT_EQ(result.mismatches, 0) << capture.path << " on " << target << ": " << result;
      EXPECT_EQ(result.report.target, target) << capture.path << ": " << result.report;
    }
  }
}

TEST(Vectors, OfWholeKernelsMatchOnEveryBackEnd) {
  const std::filesystem::path folder = TCNUM_DATA_DIR "/kernels";
  std::vector<Execution> executions{{}};
  if (cases(100) >= 100) {
    executions.push_back({.backend = Backend::reference});
    for (const std::string& target : simd_targets()) executions.push_back({.simd_target = target});
  }
  const auto paths = find_vector_files({&folder, 1});
  ASSERT_GE(paths.size(), 12U);
  for (const auto& path : paths) {
    for (const Execution& execution : executions) {
      const Verification result = verify_file(path, {}, execution);
      EXPECT_EQ(result.mismatches, 0) << path << ": " << result;
    }
  }
}

TEST(Vectors, LeaveADisputedRowUndecided) {
  // If only one reading gave a file, the dispute would be over.
  const auto is_disputed = [](const Capture& each) {
    return each.row() != nullptr && !each.row()->readings.empty();
  };
  if (std::ranges::none_of(captures(), is_disputed))
    GTEST_SKIP() << "needs captures: TCNUM_CAPTURES has no vectors of a disputed row";
  for (const Capture& capture : captures()) {
    const Instruction* row = capture.row();
    if (row == nullptr) continue;
    const auto matches = [&](const Reading& reading) {
      return verify(capture.file, row->reading(reading.name)).mismatches == 0;
    };
    EXPECT_NE(std::count_if(row->readings.begin(), row->readings.end(), matches), 1) << capture.path;
  }
}

/// Other ways in which a fused or an integer unit might well round, by name.
std::map<std::string, Unit> rivals_of(const Unit& unit) {
  std::map<std::string, Unit> rivals;
  const auto add = [&](const std::string& field, const std::string& value) {
    Unit rival = unit;
    set_field(rival, field, value);
    if (rival != unit) rivals[field + " " + value] = rival;
  };
  if (unit.model.accumulation.format.is_integer()) {
    for (const char* rule : {"wrap", "saturate"}) add("accumulation.overflow", rule);
    return rivals;
  }
  for (const char* bits : {"13", "23", "24", "25", "26", "50"}) add("alignment_bits", bits);
  for (const char* mode : {"rne", "rna", "rz", "ru", "rd", "odd"}) {
    add("alignment_rounding", mode);
    add("accumulation.rounding", mode);
  }
  const int length = unit.model.block_size;
  add("block_size", std::to_string(length / 2));
  if (2 * length <= unit.k && !unit.is_sparse()) add("block_size", std::to_string(2 * length));
  return rivals;
}

/// The few results of tcgen05 are mostly special values and exact sums, so they must rule out every rival.
bool tests_rounding(const Capture& capture) {
  if (!capture.row()->name.starts_with("tcgen05")) return true;
  return std::ranges::all_of(rivals_of(*capture.row()), [&](const auto& rival) {
    return verify(capture.file, rival.second).mismatches > 0;
  });
}

std::set<const Instruction*> rows_with_vectors(bool ours) {
  std::set<const Instruction*> rows;
  for (const Capture& capture : captures()) {
    if (capture.is_ours == ours && capture.row() != nullptr && (ours || tests_rounding(capture)))
      rows.insert(capture.row());
  }
  return rows;
}

TEST(Evidence, PublishedErrorsFitTheCatalogAndNoRival) {
  for (const PublishedError& each : published_errors()) {
    SCOPED_TRACE(each.gpu + (" at K = " + std::to_string(each.k)));
    EXPECT_EQ(each.error_on(each.row()), each.error);
    EXPECT_LE(each.row().evidence, Evidence::vectors);
    for (const auto& [name, rival] : rivals_of(each.row()))
      EXPECT_NE(each.error_on(rival), each.error) << name;
  }
}

TEST(Evidence, AgreesWithOurOwnFiles) {
  const std::set<const Instruction*> ours = rows_with_vectors(true);
  for (const Architecture& architecture : architectures()) {
    for (const Instruction& row : architecture.instructions)
      EXPECT_EQ(row.evidence == Evidence::measured, ours.contains(&row)) << row << " is " << row.evidence;
  }
}

TEST(Evidence, AgreesWithPublishedFiles) {
  std::set<std::string> published;
  for (const Capture& capture : captures()) {
    if (capture.row() != nullptr && capture.file.metadata.contains("licence"))
      published.insert(capture.row()->architecture);
  }
  if (published.empty()) GTEST_SKIP() << "needs captures: TCNUM_CAPTURES has no published vectors";
  std::set<const Instruction*> theirs = rows_with_vectors(false);
  for (const PublishedError& each : published_errors()) theirs.insert(&each.row());
  for (const std::string& name : published) {
    for (const Instruction& row : find_architecture(name).instructions) {
      if (row.evidence == Evidence::measured || row.evidence == Evidence::disputed) continue;
      EXPECT_EQ(row.evidence == Evidence::vectors, theirs.contains(&row)) << row << " is " << row.evidence;
    }
  }
}

/// The mismatches of a changed Hopper on our captures of one instruction.
Index mismatches_with(const char* instruction,
                      const std::vector<std::pair<std::string, std::string>>& changes) {
  const VectorFile file =
      read_vector_file(std::string(TCNUM_DATA_DIR "/h100/") + instruction + ".safetensors");
  Unit unit = unit_of(file).unit;
  for (const auto& [field, value] : changes) set_field(unit, field, value);
  return verify(file, unit).mismatches;
}

TEST(Sensitivity, OneStepInAnyOfHoppersParametersFailsSomeVector) {
  const char* bf16_form = "wgmma.m64n8k16.f32.bf16.bf16";
  ASSERT_EQ(mismatches_with(bf16_form, {{"alignment_bits", "25"},
                                        {"exponent_floor", "-133"},
                                        {"block_size", "16"},
                                        {"accumulation.rounding", "rz"},
                                        {"alignment_rounding", "rz"}}),
            0);
  for (const char* bits : {"24", "26"})
    EXPECT_GT(mismatches_with(bf16_form, {{"alignment_bits", bits}}), 0) << bits;
  for (const char* floor : {"-134", "-132"})
    EXPECT_GT(mismatches_with(bf16_form, {{"exponent_floor", floor}}), 0) << floor;
  for (const char* length : {"8", "15"})
    EXPECT_GT(mismatches_with(bf16_form, {{"block_size", length}, {"k", length}}), 0) << length;
  for (const char* field : {"accumulation.rounding", "alignment_rounding"}) {
    for (const char* mode : {"rne", "rna", "ru", "rd", "odd"})
      EXPECT_GT(mismatches_with(bf16_form, {{field, mode}}), 0) << field << " " << mode;
  }
}

TEST(Sensitivity, ALongerBlockFailsSomeProduct) {
  // One instruction is one block, so only a longer product can tell.
  for (const int length : {17, 32}) {
    Index mismatches = 0;
    for (const Capture& capture : captures()) {
      Unit unit = unit_of(capture.file).unit;
      if (unit.block_span() != 16 || capture.file.b.shape().rows <= 32 || mismatches > 0) continue;
      unit.k = unit.model.block_size = length;
      if (const Schedule schedule = schedule_of(capture.file); schedule == Schedule{})
        mismatches += verify(capture.file, unit).mismatches;
    }
    EXPECT_GT(mismatches, 0) << length;
  }
}

TEST(Sensitivity, TheNarrowAccumulatorsAreHeldToo) {
  for (const char* floor : {"-22", "-20"})
    EXPECT_GT(mismatches_with("wgmma.m64n8k16.f16.f16.f16", {{"exponent_floor", floor}}), 0) << floor;
  EXPECT_GT(mismatches_with("wgmma.m64n8k16.f16.f16.f16", {{"accumulation.rounding", "rna"}}), 0);
  for (const char* bits : {"12", "14"})
    EXPECT_GT(mismatches_with("wgmma.m64n8k32.f32.e4m3.e4m3", {{"alignment_bits", bits}}), 0) << bits;
}

}  // namespace
}  // namespace tcnum::test
