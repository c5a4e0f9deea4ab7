#include <algorithm>
#include <utility>

#include "helpers/assertions.hpp"
#include "helpers/operands.hpp"
#include "helpers/scratch.hpp"
#include "tcnum/profile_file.hpp"
#include "tcnum/vector_file.hpp"

namespace tcnum::test {
namespace {

const std::filesystem::path shipped_file = TCNUM_DATA_DIR "/profiles/h100-sxm.json";

std::string example_text() { return contents_of(TCNUM_CORPUS_DIR "/profile/every_part.json"); }

std::string replaced(std::string text, std::string_view old, std::string_view fresh) {
  return text.replace(text.find(old), old.size(), fresh);
}

TEST(ShippedProfile, IsItsFileAndAtMostSixMegabytes) {
  EXPECT_LE(std::filesystem::file_size(shipped_file), 6'000'000U);
  const Profile built_in("H100");
  const Profile read = read_profile_file(shipped_file);
  EXPECT_EQ(built_in.provenance(), read.provenance());
  EXPECT_EQ(built_in.provenance().multiprocessors, 132);
  for (int index = 0; index < cases(2000); ++index) {
    Random random("shipped", index);
    const LibraryCall call{random.between(1, 300), 64 * Index{random.between(1, 64)},
                           64 * Index{random.between(1, 64)}, random.pick({bf16, f16, tf32, f32}),
                           random.pick({Layout::nn, Layout::nt})};
    const Prediction made = built_in.predict(call);
    ASSERT_EQ(made, read.predict(call));
    ASSERT_EQ(made.basis == Basis::assumed, !made.note.empty()) << made;
    ASSERT_NO_THROW(validate(made.schedule)) << made;
  }
}

TEST(ShippedProfile, GivesTheCornersOfCapturedProducts) {
  for (const auto& [name, call] : {std::pair{"mm.tf32.1x4096x4096", LibraryCall{1, 4096, 4096, tf32}},
                                   std::pair{"mm.tf32.100x50x300", LibraryCall{100, 50, 300, tf32}}}) {
    const VectorFile file =
        read_vector_file(std::string(TCNUM_DATA_DIR "/libraries/") + name + ".safetensors");
    EXPECT_TRUE(same_bits(file.d, Profile("H100").predict(call).matmul(file.operands()))) << name;
  }
}

TEST(Basis, IsOnlyAsFirmAsWhatWasMeasured) {
  const auto basis = [](const char* gpu, const LibraryCall& call) {
    return Profile(gpu).predict(call).basis;
  };
  const LibraryCall layer{16, 4096, 14336};
  for (const char* gpu : {"H100", "h100 sxm", "NVIDIA H100 80GB HBM3", "H200", "NVIDIA H200"})
    EXPECT_EQ(basis(gpu, layer), Basis::recorded);
  for (const char* gpu : {"H200 NVL", "H100 PCIe", "Hopper", "A100", "MI300X"})
    EXPECT_EQ(basis(gpu, layer), Basis::assumed) << gpu;
  const std::tuple<const char*, const char*, Basis> changes[] = {
      {"out_format", "bf16", Basis::recorded}, {"a_stride", "14336", Basis::recorded},
      {"backward", "true", Basis::recorded},   {"a_stride", "14400", Basis::inferred},
      {"alignment", "16", Basis::inferred},    {"alignment", "2", Basis::assumed},
      {"a_stride", "14337", Basis::assumed},   {"batches", "2", Basis::inferred},
      {"has_c", "true", Basis::assumed},       {"alpha", "2", Basis::assumed},
      {"out_format", "f32", Basis::assumed},   {"layout", "TT", Basis::assumed},
      {"grouped", "true", Basis::inferred},    {"wide_reduction", "true", Basis::assumed}};
  for (const auto& [name, value, expected] : changes) {
    LibraryCall call = layer;
    set_field(call, name, value);
    EXPECT_EQ(basis("H100", call), expected) << name << " " << value;
  }
  EXPECT_EQ(basis("H100", {.m = 1024, .n = 4096, .k = 14336, .bias = true}), Basis::inferred);
  EXPECT_EQ(basis("H100", {16385, 4096, 14336}), Basis::inferred);
  EXPECT_EQ(basis("H100", {16, 4096, 1 << 20}), Basis::assumed);
}

TEST(Basis, OfARoutineHoldsForAnyFactorsAndWholeGaps) {
  const LibraryCall plain{101, 77, 3001, f64, Layout::tt};
  const Prediction usual = Profile("H100").predict(plain);
  ASSERT_GT(usual.schedule.split_k_count, 1);
  const std::tuple<const char*, const char*, Basis> changes[] = {
      {"alpha", "2", Basis::inferred},      {"has_c", "true", Basis::inferred},
      {"a_stride", "103", Basis::inferred}, {"a_stride", "102", Basis::assumed},
      {"bias", "true", Basis::assumed},     {"alignment", "8", Basis::assumed},
      {"alpha", "0", Basis::assumed},       {"batches", "1025", Basis::assumed}};
  for (const auto& [name, value, expected] : changes) {
    LibraryCall call = plain;
    set_field(call, name, value);
    const Prediction made = Profile("H100").predict(call);
    EXPECT_EQ(made.basis, expected) << name << " " << value;
    EXPECT_EQ(made.schedule.split_k_count, expected == Basis::inferred ? usual.schedule.split_k_count : 0);
  }
  EXPECT_EQ(Profile("H200").predict(plain).basis, Basis::assumed);
}

TEST(Habits, AreEachVendorsOwn) {
  const auto predicted = [](const char* gpu, const LibraryCall& call) { return Profile(gpu).predict(call); };
  for (const auto& [gpu, rounding] :
       {std::pair{"H100", Rounding::rne}, {"A100", Rounding::rna}, {"MI300X", Rounding::rz}})
    EXPECT_EQ(predicted(gpu, {4096, 4096, 4096, tf32}).schedule.convert, rounding) << gpu;
  EXPECT_EQ(predicted("V100", {64, 64, 64, tf32}).unit, fma_chain(f32, f32));
  EXPECT_EQ(predicted("MI250", {.m = 8, .n = 8, .k = 8, .in = f16, .backward = true}).unit.model.a, bf16);
  EXPECT_EQ(predicted("L40S", {16, 16, 512, e4m3}).schedule.promote_every, 128);
  EXPECT_EQ(predicted("B200", {16, 16, 512, e4m3}).schedule.promote_every, 0);
  EXPECT_TRUE(fails_with([&] { predicted("V100", {8, 8, 8, bf16}); }, {"Volta", "bf16"}));
  EXPECT_TRUE(fails_with([&] { predicted("H100", {8, -1, 8}); }, {"n is -1"}));
}

TEST(ProfileFile, HasRunsShapesAndTrees) {
  const Profile profile = profile_from_json(example_text());
  EXPECT_EQ(profile.predict({1, 64, 512}).note, "it is a guess");
  EXPECT_EQ(profile.predict({1, 64, 512}).schedule.lane_run, 16);
  EXPECT_EQ(profile.predict({16, 64, 512}).schedule.split_k_tile, 64);
  EXPECT_EQ(profile.predict({17, 64, 512}).unit.k, 8);
  EXPECT_EQ(profile.predict({99, 64, 512}).basis, Basis::recorded);
  EXPECT_EQ(profile.predict({100, 64, 512}).basis, Basis::assumed);
  for (const auto& [m, k, count] : {std::tuple{16, 96, 0}, {16, 128, 3}, {17, 128, 0}}) {
    const Prediction made = profile.predict({m, 8, k, tf32});
    EXPECT_EQ(std::tuple(made.basis, made.schedule.split_k_count), std::tuple(Basis::inferred, count));
  }
}

TEST(ProfileFile, HasRoutinesForAnyFactorsAndBatches) {
  const Profile profile =
      profile_from_json(replaced(example_text(), "--whole-tile 64 --reduction serial", ""));
  LibraryCall call{
      .m = 64, .n = 64, .k = 512, .in = f64, .layout = Layout::nn, .batches = 66, .is_complex = true};
  EXPECT_EQ(profile.predict(call).basis, Basis::inferred);
  call.alpha_imag = 1;
  EXPECT_EQ(profile.predict(call).schedule.split_k_count, 3);
  EXPECT_EQ(profile.predict(call).note, "the order was confirmed only without C or alpha");
  call.batches = 67;
  EXPECT_EQ(profile.predict(call).schedule.split_k_count, 0);
}

TEST(ProfileFile, LeavesWhatItLacksToTheShippedProfile) {
  const Provenance own = Profile("H100").provenance();
  const std::string text = R"({"tcnum_version": 1, "gpu": "sm_90", "multiprocessors": 132, "card": ")" +
                           own.card + R"(", "library": ")" + own.library + R"("})";
  const LibraryCall layer{16, 4096, 14336};
  EXPECT_EQ(profile_from_json(text).predict(layer), Profile("H100").predict(layer));
  EXPECT_EQ(profile_from_json(replaced(text, "cuBLAS 13", "cuBLAS 12")).predict(layer).basis, Basis::assumed);
  EXPECT_EQ(profile_from_json(replaced(text, own.card, "NVIDIA H200")).predict(layer),
            Profile("H200").predict(layer));
}

TEST(ProfileFile, LeavesToItsBaseOnlyTheKindsThatItHasTreesOf) {
  const Scratch scratch;
  write_profile_file(scratch.path("own.json"), profile_from_json(R"({
    "tcnum_version": 1, "gpu": "sm_90", "card": "Another", "library": "another", "base": "H100",
    "orders": ["--split-k-count 7"], "inferred": ["--in bf16 --layout NT: m<2 0 -"],
    "routines": ["--in f64 --layout TT: -"]})"));
  const Profile profile = read_profile_file(scratch.path("own.json"));
  EXPECT_EQ(profile.predict({1, 4096, 14336}).schedule.split_k_count, 7);
  for (const auto& [call, basis] : {std::pair{LibraryCall{16, 4096, 14336}, Basis::inferred},
                                    {{101, 77, 3001, f64, Layout::tt}, Basis::inferred},
                                    {{16, 4096, 14336, f16}, Basis::assumed}}) {
    EXPECT_EQ(profile.predict(call).basis, basis);
    EXPECT_EQ(profile.predict(call).schedule, Profile("H100").predict(call).schedule);
  }
}

TEST(ProfileFile, HasDoubtfulLeavesWhoseOrderIsAssumed) {
  const Scratch scratch;
  write_profile_file(scratch.path("own.json"), profile_from_json(R"({
    "tcnum_version": 1, "gpu": "sm_80", "card": "Another", "library": "another",
    "orders": ["--split-k-count 7"], "inferred": ["--in bf16 --layout NT: m<2 0 0?"],
    "routines": ["--in f64 --layout NT: m<2 0 0?"]})"));
  const Profile profile = read_profile_file(scratch.path("own.json"));
  for (LibraryCall call :
       {LibraryCall{1, 8, 512}, {.m = 1, .n = 8, .k = 512, .a_stride = 520}, {1, 8, 512, f64}}) {
    const Prediction firm = profile.predict(call);
    call.m = 2;
    const Prediction doubtful = profile.predict(call);
    EXPECT_EQ(std::pair(firm.basis, doubtful.basis), std::pair(Basis::inferred, Basis::assumed));
    EXPECT_EQ(doubtful.schedule, firm.schedule);
    EXPECT_TRUE(doubtful.note.starts_with("the sampled calls"));
  }
  EXPECT_NE(profile.order_of_routine({2, 8, 512, f64}).value_or(ProductOrder{}).note, "");
}

TEST(Orders, WithShortSplitsTakeOneMoreForWhatIsLeft) {
  const ProductOrder order{
      {}, {.changes = Changes(Schedule{.split_k_count = 6, .split_k_tile = 8}), .short_splits = true}};
  EXPECT_EQ(Profile("H100").follow({306, 192, 8355, f32}, order).schedule.split_k_size, 1392);
  EXPECT_EQ(Profile("H100").follow({306, 192, 8358, f32}, order).schedule.split_k_count, 6);
}

TEST(Orders, ThatDropTheRestLeaveItOut) {
  const ProductOrder order{
      {}, {.changes = Changes(Schedule{.split_k_count = 11, .split_k_tile = 64}), .drops_rest = true}};
  for (const auto& [k, dropped] : {std::pair{14080, 0}, {14082, 2}, {14090, 10}, {14091, 0}})
    EXPECT_EQ(Profile("H100").follow({80, 80, k, f16}, order).schedule.drop_last, dropped) << k;
}

TEST(ProfileFile, NamesWhatIsWrong) {
  const std::tuple<const char*, const char*, const char*> flaws[] = {
      {R"("tcnum_version": 1)", R"("new": [1], "tcnum_version": 2)", "newer tcnum"},
      {R"("card")", R"("cart")", "no entry 'cart'"},
      {"sm_80", "sm_1", "unknown GPU"},
      {R"("orders")", R"("base": "H100", "orders")", "same architecture"},
      {"--whole-tile 64", "--whole-tiles 64", "orders[1]"},
      {"8:16", "8:8", "FIRST:END"},
      {"17=0", "2=0", "above the one before"},
      {"17=0", "17=4", "4 orders"},
      {"133 1 -", "133 1 -?", "4 orders"},
      {"*x64x512", "*x*x512", "at most one"},
      {"17x64x512 3", "*x64x512 1=0", "twice"},
      {"gk<64", "j<64", "no test of a size"},
      {R"(1 0")", R"(1 0 0")", "end of the tree"},
      {R"(1 0")", R"(1")", "ends before"}};
  for (const auto& [old, fresh, words] : flaws) {
    const std::string text = replaced(example_text(), old, fresh);
    EXPECT_TRUE(fails_with([&] { profile_from_json(text); }, {words}));
  }
  EXPECT_TRUE(fails_with(
      [] {
        Request request;
        set_option(request, "--profile", "h100.json", file_readers());
      },
      {"h100.json"}));
  EXPECT_TRUE(
      fails_with([] { choose_profile({.gpu = "A100", .profile = Profile("H100")}); }, {"A100", "profile"}));
}

TEST(Profiles, KeepWhatTheyHeldAsCallsAreAdded) {
  const Scratch scratch;
  const Profile before = profile_from_json(example_text());
  Profile after = before;
  const LibraryCall added{3, 5, 700, f16};
  after.add(added, {{}, {Changes(Schedule{.split_k_count = 3})}, {{{0, 1, 2}, {1, 2, 3}, {}}}});
  const AttentionCall attention{.queries = 9, .keys = 300, .head = 64};
  after.add(attention, {{}, AttentionKernel::flash, {.key_tile = 32}});
  write_profile_file(scratch.path("run.json"), after);
  const Profile read = read_profile_file(scratch.path("run.json"));

  EXPECT_NE(before.predict(added).basis, Basis::recorded);
  EXPECT_EQ(read.predict(added).basis, Basis::recorded);
  EXPECT_EQ(read.predict(added).schedule.split_k_count, 3);
  EXPECT_EQ(read.predict(added), after.predict(added));
  EXPECT_EQ(read.predict(attention).schedule.key_tile, 32);

  // The shipped profile has every form of table.
  const Profile shipped("H100");
  write_profile_file(scratch.path("h100.json"), shipped);
  const Profile copy = read_profile_file(scratch.path("h100.json"));
  Random random(7);
  for (int i = 0; i < cases(2000); ++i) {
    const LibraryCall call{random.between(1, 3000), random.pick({4096, 768, 333}),
                           random.pick({4096, 14336, 77}), random.pick({bf16, tf32})};
    ASSERT_EQ(copy.predict(call), shipped.predict(call));
  }
}

TEST(Boards, GiveTheirOwnNumberOfMultiprocessors) {
  const std::pair<const char*, int> boards[] = {{"H100", 132},
                                                {"NVIDIA H100 PCIe", 114},
                                                {"H200", 132},
                                                {"H20", 78},
                                                {"NVIDIA A100-SXM4-80GB", 108},
                                                {"A10", 72},
                                                {"sm_80", 108},
                                                {"rtx4090", 128}};
  for (const auto& [name, count] : boards) EXPECT_EQ(multiprocessors_of(name), count) << name;
}

TEST(Regions, HaveTheirOwnSchedules) {
  Random random("regions");
  const Prediction made =
      profile_from_json(example_text()).predict({.m = 17, .n = 64, .k = 512, .out = bf16});
  ASSERT_EQ(made.regions.size(), 1U);
  Prediction wide = made;
  wide.schedule.out = wide.regions[0].schedule.out = f32;
  const Matrix a = random_matrix(random, bf16, {1, 12, 512});
  const Matrix b = random_matrix(random, bf16, {1, 512, 64});
  const Matrix bias = random_matrix(random, bf16, {1, 1, 64});
  const Operands operands{.a = a, .b = b, .bias = bias};
  const Matrix d = wide.matmul(operands);
  const Matrix outside = matmul(wide.unit, operands, wide.schedule);
  const Matrix inside = matmul(wide.unit, operands, wide.regions[0].schedule);
  EXPECT_NE(d, outside);
  for_each_position(d.shape(), [&](const Position& at) {
    ASSERT_EQ(d.code(at), (at.row >= 8 && at.column < 32 ? inside : outside).code(at)) << at;
  });
}

TEST(RowCounts, ShareAnOrderExactlyWhereARowKeepsItsBits) {
  Random random("rows");
  const Profile profile("H100");
  for (const Format& in : {bf16, tf32}) {
    const Matrix a = random_matrix(random, in, {1, 1, 14336});
    const Matrix b = random_matrix(random, in, {1, 14336, 16});
    std::vector<Matrix> of_orders;
    Index next = 1;
    for (const RowCounts& run : predict_by_rows(profile, {0, 4096, 14336, in}, 1024)) {
      EXPECT_EQ(std::exchange(next, run.last + 1), run.first);
      Prediction made = profile.predict({run.last, 4096, 14336, in});
      made.schedule.out = f32;
      const Matrix row = made.matmul({a, b});
      if (std::ranges::count(of_orders, row) == 0) of_orders.push_back(row);
      EXPECT_EQ(std::ranges::find(of_orders, row) - of_orders.begin(), run.order) << run.first;
    }
    EXPECT_EQ(next, 1025);
    EXPECT_GT(of_orders.size(), 1U);
  }
}

}  // namespace
}  // namespace tcnum::test
