// python/tests/test_random.py holds the numbers to a card's, and to the compiler's.
#include "tcnum/random.hpp"

#include <gtest/gtest.h>

#include <cfenv>

#include "support/float_environment.hpp"

namespace tcnum::test {
namespace {

// Salmon and others publish this result for a key and a counter of zeros.
TEST(RandomNumbers, StartWithPhiloxsKnownAnswer) {
  RandomStream stream{.multiprocessors = 1, .threads_per_multiprocessor = 256};
  std::uint32_t words[1024];
  draw_integers_into(view(words, 1, 1024), stream, {.is_wide = false});
  EXPECT_EQ(std::tuple(words[0], words[256], words[512], words[768]),
            std::tuple(0x6627E8D5U, 0xE169C58DU, 0xBC57AC4CU, 0x9B00DBD8U));
  EXPECT_EQ(stream.offset, 4U);
}

TEST(RandomNumbers, DependOnNeitherThreadsNorTheRoundingMode) {
  const auto drawn = [](int threads, int rounding) {
    const detail::FloatEnvironment environment(rounding);
    RandomStream stream{.seed = 1, .multiprocessors = 3};
    Matrix y(f32, {1, 1, 100001});
    draw_into(y.mutable_view(), stream, Distribution::normal, 0.1, 0.3, {.threads = threads});
    return y;
  };
  EXPECT_TRUE(drawn(1, FE_TONEAREST) == drawn(3, FE_UPWARD));
}

TEST(RandomNumbers, RefuseWhatNoKernelTakes) {
  RandomStream stream;
  Matrix row(f32, {1, 1, 4}), rows(f32, {1, 2, 2}), tiny(e4m3, {1, 1, 4}), mask(u8, {1, 1, 4});
  for (Matrix* y : {&rows, &tiny, &mask})
    EXPECT_THROW(draw_into(y->mutable_view(), stream, Distribution::uniform, 0, 1), Error);
  EXPECT_THROW(draw_into(row.mutable_view(), stream, Distribution::geometric, 1), Error);
  EXPECT_THROW(draw_bernoulli_into(row.mutable_view(), stream, Matrix(f32, {1, 1, 3})), Error);
  EXPECT_THROW(dropout_into(row.mutable_view(), mask.mutable_view(), stream, row, {.width = 16}), Error);
  EXPECT_THROW(dropout_into(row.mutable_view(), row.mutable_view(), stream, row, {}), Error);
  EXPECT_EQ(stream.offset, 0U);
}

}  // namespace
}  // namespace tcnum::test
