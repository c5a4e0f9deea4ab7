// A few lines of PTX as a kernel.
#pragma once

#include <string>
#include <vector>

#include "tcnum/ptx.hpp"

namespace tcnum::test {

/// The kernel "k", whose one parameter is an array of words. `body` starts on line 20 of the PTX. It finds
/// its thread's number within the block in %t, the array in %data, and in %own the address of the word whose
/// number is that of the thread in the grid. It has the registers %p0, %h0, %r0, %f0, %rd0 and %fd0 and so
/// on, 32 of each, and the 4096 bytes `smem`. `head`, which must be one line, stands before the kernel.
inline std::string kernel_of(const std::string& body, const std::string& target = "sm_90a",
                             const std::string& head = "") {
  return ".version 8.8\n.target " + target + "\n.address_size 64\n" + head + R"(
.visible .entry k(.param .u64 data) {
.reg .pred %p<32>;
.reg .b16 %h<32>;
.reg .b32 %r<32>, %t;
.reg .f32 %f<32>;
.reg .b64 %rd<32>, %data, %own;
.reg .f64 %fd<32>;
.shared .align 1024 .b8 smem[4096];
ld.param.u64 %data, [data];
mov.u32 %t, %tid.x;
mov.u32 %r0, %ctaid.x;
mov.u32 %r1, %ntid.x;
mad.lo.u32 %r0, %r0, %r1, %t;
mul.wide.u32 %own, %r0, 4;
add.u64 %own, %own, %data;
)" + body +
         "\nret;\n}\n";
}

using Words = std::vector<std::uint32_t>;

/// The array after such a kernel has run.
inline Words words_after(const std::string& body, Words words, const ptx::Launch& launch = {.block = {32}}) {
  ptx::Module(kernel_of(body)).launch("k", launch, {words});
  return words;
}

}  // namespace tcnum::test
