#include "tcnum/study.hpp"

#include <algorithm>
#include <cmath>

#include "helpers/assertions.hpp"
#include "helpers/operands.hpp"
#include "helpers/units.hpp"
#include "tcnum/accuracy.hpp"
#include "tcnum/catalog.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum::test {
namespace {

using StudyWords = std::map<std::string, std::string>;

Table study_with(std::string_view name, const StudyWords& options) { return run_study(name, {options}); }

/// The first row with this text in this column.
std::size_t row_with(const Table& table, std::string_view column, std::string_view text) {
  const Column::Texts& texts = table.texts(column);
  const auto found = std::find(texts.begin(), texts.end(), text);
  if (found == texts.end()) throw Error("no row has " + std::string(text) + " in\n" + to_string(table));
  return found - texts.begin();
}

/// Options that make any study quick.
StudyWords small_options(const Study& study) {
  const StudyWords small{{"samples", "20"}, {"size", "3"},   {"panel", "2"},     {"k", "40"},
                         {"trials", "2"},   {"length", "3"}, {"values", "20,25"}};
  StudyWords options;
  for (const StudyOption& option : study.options) {
    if (small.contains(option.name)) options[option.name] = small.at(option.name);
  }
  return options;
}

TEST(Studies, LeaveOutTheDefaultFormatsThatAGpuLacks) {
  EXPECT_EQ(study_with("stages", {{"gpu", "V100"}, {"samples", "20"}}).texts("design"),
            (Column::Texts{"V100 f16", "V100 f16"}));
  EXPECT_EQ(study_with("faults", {{"gpu", "T4"}, {"samples", "20"}}).texts("design").at(0), "T4 f16");
  EXPECT_TRUE(fails_with([] { study_with("stages", {{"gpu", "V100"}, {"in", "bf16"}}); }, {"bf16"}));
}

TEST(Studies, GiveTheSameTableWhateverTheExecution) {
  for (const Study& study : studies()) {
    const StudyInput input{small_options(study)};
    const Table table = run_study(study.name, input);
    EXPECT_GT(table.rows(), 0) << study.name;
    for (const Column& column : table.columns)
      EXPECT_EQ(std::visit([](const auto& values) { return std::ssize(values); }, column.values),
                table.rows());
    EXPECT_EQ(table, run_study(study.name, input, {.backend = Backend::reference, .threads = 1}))
        << study.name;
  }
}

TEST(Studies, CanBeCancelled) {
  for (const Study& study : studies())
    EXPECT_THROW(run_study(study.name, {}, {.progress = [](double) { return false; }}), Cancelled)
        << study.name;
}

TEST(Studies, FollowTheSeed) {
  EXPECT_NE(study_with("growth", {{"k", "16"}, {"size", "4"}}),
            study_with("growth", {{"k", "16"}, {"size", "4"}, {"seed", "1"}}));
}

TEST(Studies, NameWhatIsWrong) {
  const auto refuses = [](const char* name, const StudyWords& options,
                          std::initializer_list<std::string_view> parts) {
    EXPECT_TRUE(fails_with([&] { study_with(name, options); }, parts));
  };
  refuses("grow", {}, {"grow", "growth"});
  refuses("growth", {{"kk", "1"}}, {"kk", "promote_every"});
  refuses("growth", {{"k", "0"}}, {"option k", "from 1"});
  refuses("growth", {{"k", "4,,8"}}, {"option k", "empty"});
  refuses("growth", {{"k", "9..3"}}, {"option k", "range"});
  refuses("growth", {{"gpu", "V100"}, {"in", "bf16"}}, {"Volta", "bf16"});
  refuses("growth", {{"distribution", "cauchy"}}, {"option distribution", "normal"});
  refuses("growth", {{"promote-every", "1"}, {"promote_every", "2"}}, {"twice"});
  refuses("sweep", {{"k", "4,8"}}, {"option k", "takes one"});
  refuses("sweep", {{"parameter", "block_size"}}, {"values"});
  refuses("sweep", {{"values", "500"}}, {"alignment_bits is 500"});
  refuses("stages", {{"in", "s8"}}, {"floating-point"});
  refuses("multiword", {{"scheme", "bf16x5"}}, {"bf16x5", "triangular"});
  refuses("multiword", {{"published", "bf16x9:2"}}, {"cannot be chosen"});
  refuses("multiword", {{"published", "ozaki1"}, {"accumulate", "inside"}}, {"no effect"});
  refuses("growth", {{"range", "1,2"}}, {"uniform or loguniform"});
  refuses("growth", {{"distribution", "loguniform"}, {"range", "0,1"}}, {"rising positive"});
  refuses("growth", {{"probability", "1"}}, {"probability"});
  refuses("refinement", {{"condition", "0.5"}}, {"at least 1"});
  refuses("refinement", {{"in", "s8"}}, {"multiword"});
  refuses("refinement", {{"size", "16"}}, {"no part"});
  refuses("refinement", {{"storage", "f64"}}, {"storage", "within f32"});
  refuses("refinement", {{"storage", "s8"}}, {"storage", "floating-point"});
  refuses("refinement", {{"theta", "0.5"}}, {"theta", "no effect"});
  refuses("refinement", {{"theta", "2"}, {"scaling", "symmetric"}}, {"theta", "at most 1"});
  refuses("refinement", {{"gmres_iterations", "5"}}, {"gmres_iterations", "no effect"});
  refuses("faults", {{"step", "output"}}, {"output", "product"});
  refuses("faults", {{"step", "partial"}}, {"partial"});
  refuses("differ", {{"gpu", "H100"}}, {"two"});
  const Matrix x = matrix_of(f32, {{1}});
  EXPECT_TRUE(fails_with([&] { run_study("chain", {.operands = Operands{x, x}}); }, {"own operands"}));
  EXPECT_TRUE(fails_with([&] { run_study("error", {.operands = Operands{x, x}}); }, {"option in"}));
  EXPECT_TRUE(fails_with([&] { run_study("growth", {.matrix = x}); }, {"no linear system"}));
  EXPECT_TRUE(fails_with(
      [&] {
        run_study("refinement", {.options = {{"size", "9"}}, .matrix = x});
      },
      {"size", "no effect"}));
}

TEST(StagesStudy, AgreesWithThePublishedFigures) {
  // At this many samples the means are good to about 0.8%.
  const Table table = study_with("stages", {{"gpu", "A100"}, {"samples", "40000"}});
  const auto near = [&](const char* column, std::size_t row, double published) {
    EXPECT_NEAR(table.reals(column)[row], published, 0.03 * published) << column << " in\n" << table;
  };
  for (std::size_t row = 0; row < 3; ++row) {
    EXPECT_EQ(table.reals("multiplication")[row], 0);
    EXPECT_LT(table.reals("addition")[row], 1e-10);
    near("multiplication", 3 + row, row == 0 ? 1.21e-3 : 1.52e-4);
    near("addition", 3 + row, row == 0 ? 1.73e-3 : 2.16e-4);
    near("accumulation", 3 + row, row == 0 ? 1.12e-3 : 1.40e-4);
  }
  // Only for bf16 is c drawn in f32.
  near("accumulation", 0, 1.87e-8);
  for (const std::size_t row : {1, 2}) EXPECT_LT(table.reals("accumulation")[row], 1e-10);
  EXPECT_EQ(table.texts("c"), (Column::Texts{"f32", "f16", "tf32", "f32", "f32", "f32"}));
}

TEST(ChainStudy, ShowsF16OverflowingWhereTf32GoesOn) {
  const Table table = study_with("chain", {{"in", "f16,tf32"}, {"length", "14"}, {"samples", "20"}});
  const Column::Reals& overflowed = table.reals("overflowed");
  const Column::Reals& error = table.reals("error");
  EXPECT_EQ(overflowed[7], 0);
  EXPECT_EQ(overflowed[13], 1);
  EXPECT_TRUE(std::isnan(error[13]));
  EXPECT_EQ(overflowed[27], 0);
  EXPECT_LT(error[0], 1e-6);
  EXPECT_GT(error[27], error[15]);
}

TEST(GrowthStudy, ShowsTheDriftThatPromotionStops) {
  const Table table = study_with("growth", {{"gpu", "H100:e4m3"},
                                            {"promote_every", "0,128"},
                                            {"k", "128,4096"},
                                            {"size", "4"},
                                            {"distribution", "uniform"}});
  EXPECT_EQ(table.texts("design").back(), "H100 e4m3 promote_every=128");
  const Column::Reals& error = table.reals("normwise");
  EXPECT_EQ(error[0], error[2]);
  EXPECT_GT(error[1], 5 * error[3]);
  EXPECT_LT(table.reals("magnitude_bias")[1], 0);
  for (Index row = 0; row < 4; ++row) EXPECT_LT(table.reals("componentwise")[row], table.reals("bound")[row]);
}

TEST(SweepStudy, MeasuresTheCallersOperandsOnTheCallersDesign) {
  Random random("sweep");
  const Matrix a = random_matrix(random, f16, {1, 4, 64});
  const Matrix b = random_matrix(random, f16, {1, 64, 4});
  Unit unit = find_instruction("H100", f16);
  const Table table = run_study(
      "sweep", {{{"parameter", "block_size"}, {"values", "4,32"}}, {{unit, {}, "mine"}}, Operands{a, b}});
  EXPECT_EQ(table.texts("design"), (Column::Texts{"mine", "mine"}));
  EXPECT_EQ(table.integers("value"), (Column::Integers{4, 32}));
  unit.k = unit.model.block_size = 32;
  EXPECT_EQ(table.reals("normwise")[1], measure_errors(matmul(unit, {a, b}), {a, b}).normwise);
}

TEST(ErrorStudy, PutsAnActualResultBesideTheEmulation) {
  Random random("error");
  const Matrix a = random_matrix(random, bf16, {1, 4, 200});
  const Matrix b = random_matrix(random, bf16, {1, 200, 4}, -9, 0);
  const Matrix actual = exact_product({a, b}, f32);
  const Table table = run_study("error", {.operands = Operands{a, b}, .actual = actual});
  const std::size_t row = row_with(table, "measure", "correctly_rounded");
  EXPECT_EQ(table.reals("actual")[row], 16);
  EXPECT_LT(table.reals("H100 bf16")[row], 16);
}

TEST(MultiwordStudy, ShowsWhatAccumulatingOutsideGains) {
  const Table table = study_with("multiword", {{"scheme", "f16x3"}, {"size", "8"}});
  const Column::Reals& error = table.reals("normwise");
  const double plain = error[row_with(table, "design", "fma f32")];
  EXPECT_GT(error[row_with(table, "accumulate", "inside")], 2 * plain);
  EXPECT_LT(error[row_with(table, "accumulate", "outside")], plain);
}

TEST(MultiwordStudy, ShowsWhichSchemesErrorGrowsWithK) {
  const Table table = study_with(
      "multiword", {{"published", "cutlass-3xtf32,ootomo-yokota"}, {"size", "8"}, {"k", "64,4096"}});
  const auto growth = [&](const char* scheme) {
    const std::size_t row = row_with(table, "scheme", scheme);
    return table.reals("normwise")[row + 1] / table.reals("normwise")[row];
  };
  EXPECT_GT(growth("cutlass-3xtf32"), 32);
  EXPECT_LT(growth("ootomo-yokota"), 8);
}

TEST(RandomData, HasTheRangeAndTheSpreadThatWereChosen) {
  const auto measure = [](StudyWords options, const char* name) {
    options.insert({{"gpu", "fma"}, {"in", "f16"}, {"k", "64"}, {"size", "8"}, {"traces", "0"}});
    const Table table = study_with("error", options);
    return table.reals("fma f16")[row_with(table, "measure", name)];
  };
  EXPECT_EQ(measure({{"distribution", "uniform"}, {"range", "-3,-2"}}, "max_condition"), 1);
  EXPECT_GT(measure({{"distribution", "uniform"}, {"range", "-3,2"}}, "max_condition"), 2);
  EXPECT_EQ(measure({{"distribution", "loguniform"}, {"range", "1e-9,65504"}}, "overflowed"), 0);
  EXPECT_EQ(measure({{"distribution", "loguniform"}, {"range", "65520,1e9"}}, "overflowed"), 64);

  // A row's small elements fall off the end of Ozaki's digits.
  const auto ozaki = [](const char* spread) {
    return study_with(
               "multiword",
               {{"published", "ozaki1:5"}, {"data", "f64"}, {"k", "64"}, {"size", "8"}, {"spread", spread}})
        .reals("componentwise")[0];
  };
  EXPECT_GT(ozaki("4"), 100 * ozaki("0"));
}

TEST(GrowthStudy, TheProbabilisticBoundIsShownOnlyWhereErrorsHaveNoBias) {
  StudyWords options{{"gpu", "fma,H100"}, {"k", "65536"}, {"size", "2"}};
  const Table normal = study_with("growth", options);
  const Column::Reals& likely = normal.reals("probabilistic");
  // For a chain of k roundings and the epilogue's, it is about sqrt(2 ln(2 (k + 1) / 0.01) k) u.
  EXPECT_NEAR(likely[0], std::sqrt(2 * std::log(2 * 65537 / 0.01) * 65536) * 0x1p-24, 1e-3 * likely[0]);
  EXPECT_LT(normal.reals("componentwise")[0], likely[0]);
  EXPECT_TRUE(std::isnan(likely[1]));

  options["distribution"] = "uniform";
  const Table uniform = study_with("growth", options);
  for (const std::size_t row : {0, 1}) {
    EXPECT_TRUE(std::isnan(uniform.reals("probabilistic")[row]));
    EXPECT_LT(uniform.reals("componentwise")[row], uniform.reals("bound")[row]);
  }
  options["gpu"] = "fma";
  options["set"] = "accumulation.rounding=stochastic";
  const Table stochastic = study_with("growth", options);
  EXPECT_LT(stochastic.reals("componentwise")[0], stochastic.reals("probabilistic")[0]);
}

TEST(GrowthStudy, TheWorstCaseBoundCoversTinyOperandsAndNoOverflow) {
  StudyWords options{
      {"gpu", "MI250,H100"}, {"k", "16"}, {"size", "8"}, {"distribution", "uniform"}, {"range", "0,1e-3"}};
  const Table tiny = study_with("growth", options);
  EXPECT_GT(tiny.reals("componentwise")[0], 1e-2);
  for (const std::size_t row : {0, 1}) EXPECT_LT(tiny.reals("componentwise")[row], tiny.reals("bound")[row]);
  options["gpu"] = "H100";
  options["acc"] = "f16";
  options["range"] = "0,300";
  EXPECT_TRUE(std::isnan(study_with("growth", options).reals("bound")[0]));
}

TEST(GrowthStudy, APresetConvertsAsEachGpusLibraryDoes) {
  StudyInput input{
      {{"gpu", "MI300X,H100"}, {"in", "tf32"}, {"k", "64"}, {"size", "4"}, {"against", "given"}}};
  const auto errors = [&](Rounding convert, bool as_library) {
    input.schedule.convert = convert;
    input.converts_as_library = as_library;
    return run_study("growth", input).reals("normwise");
  };
  EXPECT_EQ(errors(Rounding::rne, true),
            (Column::Reals{errors(Rounding::rz, false)[0], errors(Rounding::rne, false)[1]}));
}

TEST(RefinementStudy, ConvergesWhileTheConditionNumberAllows) {
  const Table table =
      study_with("refinement", {{"in", "bf16,f16"}, {"condition", "10,2e3,1e6,1e11"}, {"size", "64"}});
  EXPECT_EQ(table.integers("converged"), (Column::Integers{1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 1, 0})) << table;
  EXPECT_GT(table.integers("steps")[1], table.integers("steps")[5]);
  EXPECT_LT(table.reals("forward_error")[5], 2e3 * 0x1p-50);
  EXPECT_GT(table.reals("first_error")[5], 0x1p-11);

  const Table precise =
      run_study("refinement", {.options = {{"gpu", "H100:s8"}, {"condition", "1e11"}, {"size", "64"}},
                               .schedule = {.multiword = MultiwordScheme::ozaki2}});
  EXPECT_EQ(precise.integers("converged")[0], 1);
}

TEST(RefinementStudy, LooksLeftToLoseLessInNarrowStorage) {
  const Table table = study_with("refinement", {{"gpu", "H100:f16"},
                                                {"condition", "100"},
                                                {"size", "96"},
                                                {"panel", "2"},
                                                {"storage", "f16"},
                                                {"looking", "right,left"},
                                                {"trials", "3"}});
  EXPECT_GT(table.reals("first_error")[0], 2 * table.reals("first_error")[1]) << table;
  EXPECT_EQ(study_with("refinement",
                       {{"gpu", "H100:f16"}, {"condition", "10"}, {"size", "20"}, {"storage", "f32,f16"}})
                .texts("looking"),
            (Column::Texts{"right", "left"}));
}

TEST(FeaturesStudy, RecoversFusedModelsFromTheirResults) {
  Random random("features");
  for (int n = 0; n < cases(30); ++n) {
    const NamedUnit& each = random.pick_from(catalog_units());
    const Table table = run_study("features", {.designs = {{each.unit}}});
    const Model& model = each.unit.model;
    const auto* fused = std::get_if<Fused>(&model.summation);
    const bool has_narrow_registers = model.accumulation.addend_format || model.accumulation.result_format;
    if (fused == nullptr || model.a.bits() < 8 || model.b.bits() < 8 || has_narrow_registers) continue;
    SCOPED_TRACE(each.name + "\n" + to_string(table));
    const auto finding = [&](const char* feature) {
      return table.texts("finding")[row_with(table, "feature", feature)];
    };
    EXPECT_TRUE(finding("alignment of c").starts_with(std::to_string(fused->alignment_bits) + " bits"));
    EXPECT_EQ(finding("rounding of results"),
              model.accumulation.format == f32 ? "toward zero" : "to nearest even");
    if (model.a.bits() < 16) continue;
    EXPECT_EQ(finding("block length"), std::to_string(model.block_size));
    EXPECT_EQ(finding("subnormal operands"), "kept");
    EXPECT_EQ(finding("rounding of small terms"), "toward zero");
  }
}

TEST(FeaturesStudy, TellsMonotonicUnitsAndFlushingOnesFromTheRest) {
  const auto finding = [](const char* gpu, const char* feature) {
    const Table table = study_with("features", {{"gpu", gpu}});
    return table.texts("finding")[row_with(table, "feature", feature)];
  };
  EXPECT_EQ(finding("V100", "monotonic"), "no");
  EXPECT_EQ(finding("fma", "monotonic"), "no exception found");
  EXPECT_EQ(finding("H100", "order"), "matters among 17 products");
  EXPECT_EQ(finding("MI250", "subnormal operands"), "lost");
  EXPECT_EQ(finding("H100:bf16", "products out of range"), "cancel");
  EXPECT_EQ(finding("virgo-volta", "products"), "lose their last bit");
}

TEST(FaultsStudy, FlipsTheBitThatItNames) {
  // One product, 1.5 * 1.5 = 2.25, whose last place in f32 is 2^-22.
  const Matrix x = matrix_of(bf16, {{1.5}});
  const auto outcome = [&](const char* step, const char* bit, const char* column) {
    return run_study("faults", {{{"step", step}, {"bit", bit}, {"samples", "1"}}, {}, Operands{x, x}})
        .reals(column)[0];
  };
  EXPECT_EQ(outcome("operand_a", "0", "max_ulps"), 1.5 * 0x1p-7 / 0x1p-22);
  EXPECT_EQ(outcome("operand_b", "14", "non_finite"), 1);
  EXPECT_EQ(outcome("product", "0", "max_ulps"), 0x1p-14 / 0x1p-22);
  EXPECT_EQ(outcome("product", "16", "max_ulps"), 4.5 / 0x1p-22);
  EXPECT_EQ(outcome("align", "2", "reached"), 0);
  EXPECT_EQ(outcome("sum", "3", "max_ulps"), 1);
  EXPECT_EQ(outcome("result", "5", "max_ulps"), 32);
}

TEST(FaultsStudy, TakesEveryWayOfSumming) {
  for (const Summation& way : ways_of_summing) {
    const auto found =
        std::find_if(catalog_units().begin(), catalog_units().end(),
                     [&](const NamedUnit& each) { return each.unit.model.summation.index() == way.index(); });
    ASSERT_NE(found, catalog_units().end()) << way;
    const Table table =
        run_study("faults", {{{"samples", "4"}, {"k", "24"}, {"size", "2"}}, {{found->unit}}});
    // The last row flips the sign of a block's result.
    EXPECT_GT(table.reals("reached").back(), 0) << table;
  }
}

TEST(StudyTable, PrintsEachStatisticOnItsOwnLine) {
  const Table table{.title = "",
                    .columns = {{"design", Column::Texts{"x"}},
                                {"error", Column::Reals{2}},
                                {"error.max", Column::Reals{3}}},
                    .parameters = {"design"},
                    .statistics = {"median", "max"}};
  EXPECT_EQ(to_string(table), "design  statistic  error\nx       median         2\n        max            3");
  EXPECT_EQ(to_csv(table), "design,error,error.max\nx,2,3\n");
}

TEST(StudyTable, PrintsAsTextAndAsCsv) {
  const Table table{"Title",
                    {{"name", Column::Texts{"a, \"b\"", "c"}},
                     {"k", Column::Integers{1, 200}},
                     {"error", Column::Reals{1.23456e-7, NAN}}}};
  EXPECT_EQ(to_string(table),
            "Title\n\nname      k      error\na, \"b\"    1  1.235e-07\nc       200          -");
  EXPECT_EQ(to_csv(table), "name,k,error\n\"a, \"\"b\"\"\",1,1.23456e-07\nc,200,\n");
  EXPECT_TRUE(fails_with([&] { table.reals("k"); }, {"k", "error"}));
}

}  // namespace
}  // namespace tcnum::test
