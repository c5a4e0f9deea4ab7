// tcnum attention and check-attention.
#include "array_result.hpp"
#include "broadcasting.hpp"
#include "overwrite.hpp"
#include "tcnum/profile_file.hpp"

namespace tcnum::cli {
namespace {

class AttentionCommand : public Command {
 protected:
  void declare(Arguments& arguments) override {
    arguments.positional("Q", "[batch x] [heads x] queries x head", q_);
    arguments.positional("K", "The same with keys, and perhaps fewer heads", k_);
    arguments.positional("V", "As K, with any number of columns", v_);
    arguments.group("Call");
    arguments.flag("--causal", "Query i sees the keys up to i", operands_.causal);
    arguments.option("--query-offset", "N", "With --causal: up to i + N", operands_.query_offset);
    arguments.option("--mask", "X", "Queries x keys: floats to add to the scores, or truth values", mask_);
    arguments.option("--scale", "X", "Of the scores; 1 / sqrt(head) by default", operands_.scale);
    arguments.option("--kernel", "NAME",
                     "cudnn, flash, efficient or flash3; by default the one that PyTorch would run", kernel_);
    arguments.option("--splits", "N", "Of the keys; by default as the call's sizes decide", splits_);
    arguments.option("--profile", "FILE", "A recording that names the GPU and its kernels", profile_);
    declare_unit(arguments, options_);
    arguments.group("Changes to the kernel");
    for (const OptionSpec& spec : attention_options()) {
      if (spec.name != "--splits") changes_.declare(arguments, spec);
    }
    declare_execution(arguments, execution_);
  }

  void load() {
    const MatrixFile q = open_matrix(q_, "q");
    const MatrixFile k = open_matrix(k_, "k");
    const MatrixFile v = open_matrix(v_, "v");
    const bool has_own_unit = options_ != Options{.gpu = options_.gpu, .a = options_.a} || options_.a == tf32;
    if (!has_own_unit && options_.gpu.empty() && profile_.empty())
      throw Error("give --gpu, such as H100, or --profile");
    std::optional<ChosenUnit> own;
    if (has_own_unit) own = choose_unit(options_, {q.format(), k.format()});
    if (!own && !options_.a && !q.format())
      throw Error("give --in, such as bf16, to say what the kernel multiplies");
    const Format in = own ? own->unit.model.a : options_.a ? *options_.a : *q.format();
    for (const auto& [name, file, view] :
         {std::tuple{"Q", &q, &operands_.q}, {"K", &k, &operands_.k}, {"V", &v, &operands_.v}}) {
      *view = matrices_.emplace_back(read_operand(name, *file, in));
      note_conversion(name, matrices_.back(), in);
    }

    sizes_.values = batch_of(q);
    const Index batch =
        sizes_.values.size() > 1 ? q.shape().batches / std::max<Index>(sizes_.values.back(), 1) : 1;
    for (const MatrixFile* file : {&k, &v}) check_batch(*file, batch);
    if (const std::optional<MatrixFile> mask = open_if_given(mask_, "mask")) {
      if (mask->shape().batches > 1) check_batch(*mask, batch);
      operands_.mask = matrices_.emplace_back(
          mask->format() ? mask->read().matrix
                         : read_operand("the mask", *mask, mask->element_bytes() > 0 ? in : f32));
    }
    AttentionCall call = attention_call(operands_, in, batch);
    std::tie(call.kernels, call.splits) = std::pair(kernel_, splits_);
    made_ = choose_profile(profile_, options_.gpu).predict_attention(call);
    if (own) std::tie(made_.unit, made_.row) = std::pair(own->unit, own->row);
    changes_.apply(made_.schedule);
    if (made_.row != nullptr) note_evidence(*made_.row);
    note("the kernel, " + to_string(made_.kernel) + ", is " + to_string(made_.basis) +
         (made_.note.empty() ? "" : ", because " + made_.note));
    sizes_.values.insert(sizes_.values.end(), {call.queries, call.value_head});
  }

  Format usual_output() const { return made_.unit.model.a == tf32 ? f32 : made_.unit.model.a; }

  std::string q_, k_, v_, mask_, profile_;
  AttentionOperands operands_;
  AttentionPrediction made_;
  Extents sizes_;

 private:
  /// Heads are matched by their order, which is right only if the batches are the same.
  static void check_batch(const MatrixFile& file, Index batch) {
    const std::vector<Index> heads = batch_of(file);
    if (file.shape().batches != batch * (heads.empty() ? 1 : heads.back()))
      throw Error("an operand is " + to_string(file.extents()) + ", but Q has a batch of " +
                  std::to_string(batch));
  }

  std::string kernel_;
  Index splits_ = 0;
  FieldSettings changes_;
  std::vector<Matrix> matrices_;
};

class ComputeAttention final : public AttentionCommand {
  void declare(Arguments& arguments) override {
    output_.declare(arguments);
    arguments.option("--lse", "FILE", "Also save each query's log-sum-exp", lse_);
    arguments.option("--out", "FORMAT", "The result's format; by default the operands'", out_);
    AttentionCommand::declare(arguments);
  }

  Status run() override {
    load();
    const Shape shape = attention_shape(operands_);
    Matrix o(out_.value_or(usual_output()), shape);
    Matrix lse(f32, {shape.batches, shape.rows, 1});
    output_.prepare(shape, {q_, k_, v_, mask_, profile_, options_.model});
    if (!lse_.empty()) {
      if (!output_.path().empty() && weakly_canonical(std::filesystem::absolute(lse_)) ==
                                         weakly_canonical(std::filesystem::absolute(output_.path())))
        throw Error("-o and --lse name the same file");
      refuse_to_overwrite(lse_, {q_, k_, v_, mask_, profile_, options_.model});
      check_matrix_output(lse_, lse.shape());
    }
    const AttentionReport report =
        attention_into(o.mutable_view(), lse_.empty() ? std::nullopt : std::optional(lse.mutable_view()),
                       made_.unit, operands_, made_.schedule, execution_);
    if (!report.note().empty()) note(report.note());
    if (!lse_.empty())
      write_array(lse_, lse, Extents(std::vector(sizes_.values.begin(), sizes_.values.end() - 1)));
    output_.deliver(o, sizes_, json,
                    {{"basis", to_string(made_.basis)},
                     {"order", made_.order()},
                     {"varying", report.varying_outputs + report.varying_lses},
                     {"backend", to_string(report.backend)}});
    return Status::success;
  }

  ArrayOutput output_;
  std::string lse_;
  std::optional<Format> out_;
};

class CheckAttention final : public AttentionCommand {
  void declare(Arguments& arguments) override {
    check_.declare(arguments);
    AttentionCommand::declare(arguments);
  }

  Status run() override {
    load();
    const Matrix actual = check_.read("o", attention_shape(operands_), sizes_, usual_output());
    return check_.report(check_attention(actual, made_.unit, operands_, made_.schedule, execution_), json);
  }

  ArrayCheck check_;
};

const Registration attention_command(
    {"attention", "Compute softmax(Q K^T) V, bit for bit as a fused kernel does",
     "tcnum attention q.npy k.npy v.npy --gpu H100 --in bf16 --causal -o o.npy\n"
     "tcnum attention \"[1 0]\" \"[1 0; 0 1]\" \"[1 2; 3 4]\" --gpu H100 --in f16 --kernel flash"},
    make<ComputeAttention>);

const Registration check_attention_command(
    {"check-attention", "Judge the result of an attention kernel, as `check` does a product",
     "tcnum check-attention q.npy k.npy v.npy --actual o.npy --gpu H100 --in bf16 --causal"},
    make<CheckAttention>);

}  // namespace
}  // namespace tcnum::cli
