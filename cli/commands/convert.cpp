#include <fmt/format.h>

#include "output/array_result.hpp"
#include "tcnum/rounding.hpp"

namespace tcnum::cli {
namespace {

class ConvertCommand final : public Command {
  void declare(Arguments& arguments) override {
    arguments.positional("X", "An array of any shape; without one, the format's limits are shown", x_,
                         Need::optional);
    arguments.option("--to", "FORMAT", "Such as bf16, e4m3 or e6m9", to_, Need::required);
    output_.declare(arguments);
    declare_fields<Conversion>(arguments, std::bind_front(&Changes<Conversion>::set, &given_));
  }

  Status run() override {
    if (x_.empty()) return show_limits();
    const auto [how, notes] = resolve(given_, to_);
    print_notes(notes);
    const MatrixFile file = open_matrix(x_, "x");
    output_.prepare(file.shape(), {x_});
    // A typed decimal is rounded straight to the format, and not through f64.
    const bool is_untyped_text = file.element_bytes() == 0 && !file.format();
    const Matrix x = file.read(is_untyped_text ? std::optional(to_) : std::nullopt, how).matrix;
    const Matrix y = convert(x, to_, how);
    Json about{{"notes", texts_of(notes)}};
    if (how.rounding == Rounding::stochastic) about["seed"] = how.seed;
    output_.deliver(y, file.extents(), json, about);
    return Status::success;
  }

  Status show_limits() const {
    if (!given_.empty() || !output_.path().empty()) throw Error("give X, the array to convert");
    const FormatLimits limits = limits_of(to_);
    const Json all{{"precision", limits.precision},
                   {"min_exponent", limits.min_exponent},
                   {"max_exponent", limits.max_exponent},
                   {"eps", limits.eps},
                   {"unit_roundoff", limits.unit_roundoff},
                   {"max", limits.max},
                   {"smallest_normal", limits.smallest_normal},
                   {"smallest_subnormal", limits.smallest_subnormal}};
    if (json) {
      print_json(all);
    } else {
      for (const auto& each : all.items())
        print_line(fmt::format("{:<20}{}", each.key(), each.value().get<double>()));
    }
    return Status::success;
  }

  std::string x_;
  Format to_;
  Changes<Conversion> given_;
  ArrayOutput output_;
};

const Registration convert_command(
    {"convert", "Round an array to a number format, or show a format's limits",
     "tcnum convert \"[0.1 1e-6]\" --to f16 --subnormals false\n"
     "tcnum convert x.npy --to bf16 --rounding stochastic --random-bits 4 -o y.safetensors\n"
     "tcnum convert --to e4m3"},
    make<ConvertCommand>);

}  // namespace
}  // namespace tcnum::cli
