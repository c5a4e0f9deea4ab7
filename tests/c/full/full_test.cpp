#include "tcnum/full.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

namespace {

using OwnContext = std::unique_ptr<tcnum_context, decltype(&tcnum_destroy)>;

OwnContext context_from(const char* options, const char* model = nullptr) {
  tcnum_context* context = nullptr;
  EXPECT_EQ(model != nullptr ? tcnum_create_from_model(&context, model, options)
                             : tcnum_create_from_options(&context, options),
            TCNUM_OK)
      << tcnum_last_error();
  return {context, tcnum_destroy};
}

bool is_refused(tcnum_status status, const char* part) {
  return status == TCNUM_INVALID && std::strstr(tcnum_last_error(), part) != nullptr;
}

/// The sum of some doubles, as a product.
struct RowSum {
  double by(decltype(&tcnum_matmul) product, const tcnum_context* context) {
    double one = 1;
    double sum = NAN;
    const auto k = std::ssize(terms);
    const tcnum_matrix a{terms.data(), "f64", 1, 1, k, 0, 0, 1};
    const tcnum_matrix b{&one, "f64", 1, k, 1, 0, 0, 0};
    const tcnum_matrix d{&sum, "f64", 1, 1, 1, 0, 0, 0};
    const tcnum_operands operands{&a, &b, nullptr, nullptr, nullptr, nullptr, nullptr};
    EXPECT_EQ(product(context, &operands, &d), TCNUM_OK) << tcnum_last_error();
    return sum;
  }

  std::vector<double> terms;
};

TEST(FullInterface, TakesBaselinesAndMultiwordSchemes) {
  RowSum sum{std::vector<double>(40, 1)};
  sum.terms.front() = 0x1p30;
  sum.terms.back() = -0x1p30;
  EXPECT_EQ(sum.by(tcnum_matmul, context_from("--baseline fma --in f32").get()), 0);
  EXPECT_EQ(sum.by(tcnum_matmul, context_from("--baseline exact --in f32").get()), 38);
  EXPECT_EQ(sum.by(tcnum_exact_product, nullptr), 38);
  EXPECT_EQ(sum.by(tcnum_exact_product, context_from("--alpha -2 --gpu H100 --in f16").get()), -76);

  const OwnContext ozaki = context_from("--gpu H100 --multiword ozaki2-accurate --threads 1");
  EXPECT_NE(std::strstr(tcnum_last_warning(), "no result from a GPU"), nullptr);
  EXPECT_EQ(sum.by(tcnum_matmul, ozaki.get()), 38);
  const char* format = nullptr;
  ASSERT_EQ(tcnum_result_format(ozaki.get(), &format), TCNUM_OK);
  EXPECT_STREQ(format, "f64");
}

TEST(FullInterface, ReadsAModelFile) {
  RowSum sum{{1, 0x1p-24, 0x1p-24, 0x1p-24}};
  EXPECT_EQ(sum.by(tcnum_matmul, context_from("--gpu H100 --in f16").get()), 1 + 0x1p-23);
  EXPECT_EQ(sum.by(tcnum_matmul, context_from(nullptr, TCNUM_DATA_DIR "/models/h100-nearest.json").get()),
            1 + 0x1p-22);
  tcnum_context* context = nullptr;
  EXPECT_TRUE(is_refused(tcnum_create_from_model(&context, "missing.json", nullptr), "missing.json"));
  EXPECT_TRUE(is_refused(tcnum_create_from_options(&context, "--model x.json"), "tcnum_create_from_model"));
  EXPECT_TRUE(is_refused(tcnum_create_from_options(&context, "--gpu H100 --in f16 --colour red"), "colour"));
  EXPECT_EQ(context, nullptr);
}

TEST(FullInterface, DotTakesCodes) {
  const std::uint64_t a[] = {0x0C00, 0x0C00, 0x0C00, 0x0C00};
  const std::uint64_t b[] = {0x0800, 0x0800, 0x0800, 0x0800};
  std::uint64_t d = 0;
  ASSERT_EQ(tcnum_dot(context_from("--gpu H100 --in f16").get(), 4, a, b, 0x3F800000, &d), TCNUM_OK);
  EXPECT_EQ(d, 0x3F800001);
  const OwnContext a100 = context_from("--gpu A100 --in f16 --promote-every 2");
  ASSERT_EQ(tcnum_dot(a100.get(), 4, a, b, 0x3F800000, &d), TCNUM_OK);
  EXPECT_EQ(d, 0x3F800000);
  EXPECT_STREQ(tcnum_last_warning(), "the schedule has no effect on tcnum_dot");
  EXPECT_TRUE(is_refused(tcnum_dot(a100.get(), 4, nullptr, b, 0, &d), "a is NULL"));
}

TEST(FullInterface, RoundsInPlaceOrToCodes) {
  std::array values{0.1, -1e6};
  std::array<std::uint16_t, 2> codes{};
  const tcnum_matrix x{values.data(), "f64", 1, 1, 2, 0, 0, 1};
  const tcnum_matrix y{codes.data(), "f16", 1, 1, 2, 0, 0, 1};
  ASSERT_EQ(tcnum_round(&x, nullptr, nullptr, &y), TCNUM_OK);
  EXPECT_EQ(codes, (std::array<std::uint16_t, 2>{0x2E66, 0xFC00}));
  EXPECT_TRUE(is_refused(tcnum_round(&x, "bf16", nullptr, &y), "does not hold"));
  ASSERT_EQ(tcnum_round(&x, "e4m3", "--rounding rz --overflow saturate", &x), TCNUM_OK);
  EXPECT_EQ(values, (std::array{0.09375, -448.0}));
}

TEST(FullInterface, GivesAFormatsLimits) {
  tcnum_limits x{};
  ASSERT_EQ(tcnum_format_limits("f16", &x), TCNUM_OK);
  EXPECT_EQ(std::tuple(x.precision, x.min_exponent, x.max_exponent), std::tuple(11, -14, 15));
  EXPECT_EQ(std::tuple(x.eps, x.unit_roundoff, x.max, x.smallest_normal, x.smallest_subnormal),
            std::tuple(0x1p-10, 0x1p-11, 65504, 0x1p-14, 0x1p-24));
  EXPECT_TRUE(is_refused(tcnum_format_limits("s8", &x), "integer format"));
}

TEST(FullInterface, BoundsTheError) {
  const OwnContext h100 = context_from("--gpu H100 --in bf16");
  RowSum sum{std::vector<double>(4096, 0.1)};
  const double error = std::fabs(sum.by(tcnum_matmul, h100.get()) - sum.by(tcnum_exact_product, nullptr));
  EXPECT_LT(error, sum.by(tcnum_error_bounds, h100.get()));
  EXPECT_GT(2 * error, sum.by(tcnum_error_bounds, h100.get()));

  double worst = 0;
  double likely = 0;
  double absolute = 0;
  ASSERT_EQ(tcnum_error_bound(h100.get(), 4096, 1, &worst, &absolute), TCNUM_OK);
  ASSERT_EQ(tcnum_error_bound(h100.get(), 4096, 0.99, &likely, &absolute), TCNUM_OK);
  EXPECT_GT(worst, 256 * 21 * 0x1p-25);
  EXPECT_LT(likely, worst / 2);
  EXPECT_TRUE(is_refused(tcnum_error_bound(h100.get(), 4096, 2, &likely, &absolute), "probability"));
}

TEST(FullInterface, ListsTheCatalog) {
  const tcnum_instruction* rows = nullptr;
  std::int64_t count = 0;
  std::int64_t all = 0;
  ASSERT_EQ(tcnum_catalog(nullptr, &rows, &all), TCNUM_OK);
  ASSERT_EQ(tcnum_catalog("A100", &rows, &count), TCNUM_OK);
  ASSERT_GT(count, 0);
  EXPECT_GT(all, count);
  for (const tcnum_instruction* row = rows; row != rows + count; ++row) {
    EXPECT_STREQ(row->architecture, "Ampere");
    context_from((std::string("--gpu A100 --instruction ") + row->name + " --in " + row->a_format + "," +
                  row->b_format)
                     .c_str());
  }
  EXPECT_TRUE(is_refused(tcnum_catalog("Z80", &rows, &count), "Z80"));
}

}  // namespace
