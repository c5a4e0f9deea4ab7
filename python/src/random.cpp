// CUDA's random numbers as PyTorch draws them.
#include "tcnum/random.hpp"

#include "binding.hpp"

namespace tcnum::python {

void bind_random(nb::module_& module) {
  nb::enum_<Distribution>(module, "Distribution")
      .value("uniform", Distribution::uniform)
      .value("normal", Distribution::normal)
      .value("log_normal", Distribution::log_normal)
      .value("cauchy", Distribution::cauchy)
      .value("exponential", Distribution::exponential)
      .value("geometric", Distribution::geometric)
      .value("bernoulli", Distribution::bernoulli);
  nb::class_<RandomStream>(module, "RandomStream")
      .def(nb::init<std::uint64_t, std::uint64_t, int, int, bool>())
      .def_ro("offset", &RandomStream::offset)
      .def(
          "draw",
          [](RandomStream& self, const MatrixView& y, Distribution distribution, double first,
             double second) { draw_into(writable(y), self, distribution, first, second); },
          Unlocked())
      .def(
          "integers",
          [](RandomStream& self, const MatrixView& y, std::int64_t least, std::uint64_t count,
             std::optional<bool> is_wide) {
            RandomIntegers integers{least, count};
            if (is_wide) integers.is_wide = *is_wide;
            draw_integers_into(writable(y), self, integers);
          },
          nb::arg("y"), nb::arg("least"), nb::arg("count"), nb::arg("is_wide").none(), Unlocked())
      .def(
          "bernoulli",
          [](RandomStream& self, const MatrixView& y, const MatrixView& chances) {
            draw_bernoulli_into(writable(y), self, chances);
          },
          Unlocked())
      .def(
          "dropout",
          [](RandomStream& self, const MatrixView& y, const MatrixView& mask, const MatrixView& x,
             double keep, int width) {
            dropout_into(writable(y), writable(mask), self, x, {keep, width});
          },
          Unlocked())
      .def(
          "permutation",
          [](RandomStream& self, const MatrixView& y) { draw_permutation_into(writable(y), self); },
          Unlocked());
}

}  // namespace tcnum::python
