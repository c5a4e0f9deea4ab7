#include <gtest/gtest.h>

#include "ptx/kernel.hpp"

namespace tcnum::test {
namespace {

TEST(PtxParameters, AnAddressMayPassThrough32Bits) {
  const std::string body =
      "mov.b32 %r0, data; cvt.u64.u32 %rd0, %r0; cvta.param.u64 %rd0, %rd0; ld.u64 %rd1, [%rd0];"
      "st.global.u32 [%rd1], 7;";
  EXPECT_EQ(words_after(body, {0}, {}), Words{7});
}

}  // namespace
}  // namespace tcnum::test
