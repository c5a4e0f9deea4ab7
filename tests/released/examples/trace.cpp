// Which bits does a V100 drop while it aligns the terms of one dot product?
#include <iostream>
#include <tcnum/tcnum.hpp>

int main() {
  const float a[] = {1024, 0.3F, 0.01F, -1024};
  const float b[] = {1, 0.3F, 0.01F, 1};
  const tcnum::Trace trace = tcnum::trace(tcnum::find_instruction("V100", tcnum::f16),
                                          {tcnum::view(a, 1, 4), tcnum::view(b, 4, 1)}, {});
  for (const tcnum::Event& event : trace.events) {
    if (event.step == tcnum::Step::align && event.before != event.after) std::cout << event << '\n';
  }
  std::cout << "result: " << tcnum::to_double(trace.format, trace.result) << '\n';
}
