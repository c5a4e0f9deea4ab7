#include "json.hpp"
#include "product.hpp"
#include "tcnum/profile_file.hpp"

namespace tcnum::cli {
namespace {

Json summary_of(const Prediction& prediction) {
  Json fields{{"basis", to_string(prediction.basis)}, {"options", prediction.options()}};
  if (!prediction.note.empty()) fields["note"] = prediction.note;
  for (const auto& [origin, shape, schedule] : prediction.regions) {
    fields["regions"].push_back({{"rows", {origin.row, origin.row + shape.rows}},
                                 {"columns", {origin.column, origin.column + shape.columns}},
                                 {"schedule", to_options(schedule)}});
  }
  return fields;
}

class PredictCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("M", "Rows of A: a layer's tokens", call_.m);
    arguments.positional("N", "Columns of B: its outputs", call_.n);
    arguments.positional("K", "The length of each sum: its inputs", call_.k);
    arguments.option("--profile", "NAME|FILE", "A file from tcnum.torch.record; by default the GPU's own",
                     profile_);
    arguments.option("--up-to", "M", "The last M of the table (16384); 0 leaves the table out", last_);
    arguments.group("Unit");
    declare_options(arguments, options_, {"--gpu", "--in"});
    arguments.group("Call");
    for (const OptionSpec& spec : library_call_options()) {
      if (spec.name == "--in" || spec.name == "--b-format") continue;
      declare_option(arguments, spec, [this, &spec](const std::string& value) {
        set_field(call_, spec.name, spec.placeholder.empty() ? "true" : value);
      });
    }
    arguments.group();
  }

  Status run() override {
    if (options_.gpu.empty() && profile_.empty()) throw Error("give --gpu, such as H100, or --profile");
    if (!options_.a) throw Error("give --in, such as bf16, f16, tf32, f32 or e4m3");
    call_.in = *options_.a;
    call_.b = options_.b;
    const Profile profile = choose_profile(profile_, options_.gpu);
    const Prediction prediction = profile.predict(call_);
    const auto runs = last_ == 0 ? std::vector<RowCounts>{} : predict_by_rows(profile, call_, last_);
    if (prediction.row != nullptr) note_evidence(*prediction.row);
    if (json) {
      Json fields = summary_of(prediction);
      fields["profile"] = to_string(profile.provenance());
      for (const RowCounts& run : runs) {
        Json& entry = fields["runs"].emplace_back(
            Json{{"first", run.first}, {"last", run.last}, {"order", run.order + 1}});
        entry.update(summary_of(run.prediction));
      }
      print_json(fields);
      return Status::success;
    }
    print_line(to_string(prediction));
    print_line("profile: " + printable(to_string(profile.provenance())));
    if (!runs.empty())
      print_line("\nA row has the same bits wherever the order has the same number.\n" + to_string(runs));
    return Status::success;
  }

 private:
  LibraryCall call_;
  std::string profile_;
  Index last_ = 16384;
};

const Registration predict_command(
    {"predict", "Say in which order a GPU's library sums a product, and how that changes with M",
     "tcnum predict 16 4096 14336 --gpu H100 --in bf16\n"
     "tcnum predict 768 50257 300 --gpu H100 --in tf32 --layout TN --up-to 0"},
    make<PredictCommand>);

}  // namespace
}  // namespace tcnum::cli
