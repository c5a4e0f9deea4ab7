// Prints what tcnum takes ptxas to do with each sum of some PTX files, for tools/ptx/fusion to compare with
// ptxas. Usage: ptxas_choices GPU FUSES FILE. A line has the kernel, the sum's line, the product's or 0, and
// 1 if sure.
#include <fstream>
#include <iostream>
#include <sstream>

#include "ptx/fuse/fuse.hpp"

int main(int argc, char** argv) try {
  namespace detail = tcnum::ptx::detail;
  if (argc != 4) detail::fail("usage: ptxas_choices GPU FUSES FILE");
  std::ostringstream text;
  if (!(text << std::ifstream(argv[3]).rdbuf())) detail::fail("cannot read ", argv[3]);

  const tcnum::ptx::Card card = tcnum::ptx::find_card(argv[1]);
  const detail::Syntax syntax = detail::parse(text.str());
  const detail::Variables variables(syntax);
  for (const detail::Function& kernel : syntax.functions) {
    if (!kernel.is_kernel || !kernel.body) continue;
    detail::Code code = detail::link(syntax, kernel, variables);
    for (const detail::Fusion& each :
         choose_as_ptxas(code, card, std::string_view(argv[2]) == "1", syntax.version)) {
      std::cout << kernel.name << ' ' << each.line << ' ' << each.product << ' ' << each.is_sure << '\n';
    }
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
