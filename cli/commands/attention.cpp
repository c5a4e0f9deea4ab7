// tcnum attention and check-attention.
#include "arguments/broadcasting.hpp"
#include "output/array_result.hpp"
#include "output/overwrite.hpp"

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
    arguments.option("--query-offset", "N", "With --causal or --window: query i stands at the key i + N",
                     operands_.query_offset);
    arguments.option("--window", "N", "A query sees only the keys that are less than N away",
                     operands_.window);
    arguments.option("--mask", "X", "Queries x keys: floats to add to the scores, or truth values", mask_);
    arguments.option("--scale", "X", "Of the scores; 1 / sqrt(head) by default", operands_.scale);
    arguments.option("--softcap", "X", "A scaled score s becomes X tanh(s / X)", operands_.softcap);
    arguments.option("--sinks", "X",
                     "A score for each head, which takes part in the softmax but has no value", sinks_);
    declare_options(arguments, request_, {"--kernel", "--splits", "--profile"});
    declare_unit(arguments, request_);
    arguments.group("Changes to the kernel");
    declare_fields<AttentionSchedule>(
        arguments, std::bind_front(&Changes<AttentionSchedule>::set, &request_.attention), {"--splits"});
    declare_execution(arguments, request_);
  }

  void load() {
    const MatrixFile q = open_matrix(q_, "q");
    const MatrixFile k = open_matrix(k_, "k");
    const MatrixFile v = open_matrix(v_, "v");
    const std::optional<MatrixFile> mask = open_if_given(mask_, "mask");
    sizes_.values = batch_of(q);
    const Index batch =
        sizes_.values.size() > 1 ? q.shape().batches / std::max<Index>(sizes_.values.back(), 1) : 1;
    for (const MatrixFile* file : {&k, &v}) check_batch(*file, batch);
    if (mask && mask->shape().batches > 1) check_batch(*mask, batch);
    sizes_.values.insert(sizes_.values.end(), {q.shape().rows, v.shape().columns});

    operands_.q = outline_of(q);
    operands_.k = outline_of(k);
    operands_.v = outline_of(v);
    if (mask) operands_.mask = outline_of(*mask);
    if (const std::optional<MatrixFile> sinks = open_if_given(sinks_, "sinks"))
      read_sinks(*sinks, q.shape().batches / batch);
    made_ = resolve(request_, {q.format(), k.format()}, call_of(operands_, batch));
    operands_.q = read("Q", q);
    operands_.k = read("K", k);
    operands_.v = read("V", v);
    if (mask) {
      operands_.mask = matrices_.emplace_back(
          mask->format() ? mask->read().matrix
                         : read_operand("the mask", *mask, mask->element_bytes() > 0 ? made_.a : f32));
    }
    if (mask && !mask->format() && mask->element_bytes() == 0) refuse_zeros_and_ones(*operands_.mask);
    note_basis("the kernel, " + to_string(made_.kernel) + ",", made_.basis);
    made_.notes = find_notes(made_, operands_);
    print_notes(made_.notes);
  }

  std::vector<std::string> inputs() const {
    std::vector<std::string> all = request_.files;
    all.insert(all.end(), {q_, k_, v_, mask_, sinks_});
    return all;
  }

  AttentionOperands operands_;
  Resolved<AttentionPrediction> made_;
  Extents sizes_;

 private:
  /// Text has no type to say whether those are truth values.
  static void refuse_zeros_and_ones(const MatrixView& mask) {
    Index zeros = 0, ones = 0;
    for_each_position(mask.shape, [&](const Position& at) {
      zeros += mask.value(at) == 0;
      ones += mask.value(at) == 1;
    });
    if (ones > 0 && zeros + ones == mask.shape.size())
      throw Error(
          "the mask holds only 0 and 1; add @u8 if those are truth values, or @f32 to add them to the "
          "scores");
  }

  /// Heads are matched by their order, which is right only if the batches are the same.
  static void check_batch(const MatrixFile& file, Index batch) {
    const std::vector<Index> heads = batch_of(file);
    if (file.shape().batches != batch * (heads.empty() ? 1 : heads.back()))
      throw Error("an operand is " + to_string(file.extents()) + ", but Q has a batch of " +
                  std::to_string(batch));
  }

  void read_sinks(const MatrixFile& file, Index heads) {
    if (file.shape().size() != heads)
      throw Error("the sinks are " + to_string(file.extents()) + ", but Q has " + std::to_string(heads) +
                  " heads");
    operands_.sinks = reshaped(matrices_.emplace_back(file.read(f32).matrix), {1, 1, heads});
  }

  MatrixView read(const char* name, const MatrixFile& file) {
    note_conversion(name, matrices_.emplace_back(read_operand(name, file, made_.a)), made_.a);
    return matrices_.back();
  }

  std::string q_, k_, v_, mask_, sinks_;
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
    Matrix o(out_.value_or(made_.out), shape);
    Matrix lse(f32, {shape.batches, shape.rows, 1});
    output_.prepare(shape, inputs());
    if (!lse_.empty()) {
      if (!output_.path().empty() && is_same_output(lse_, output_.path()))
        throw Error("-o and --lse name the same file");
      refuse_to_overwrite(lse_, inputs());
      check_matrix_output(lse_, lse.shape());
    }
    const AttentionReport report =
        attention_into(o.mutable_view(), lse_.empty() ? std::nullopt : std::optional(lse.mutable_view()),
                       made_.unit, operands_, made_.schedule, request_.execution);
    add_variation(made_, report);
    print_notes(made_.notes);
    std::vector<ArrayFile> others;
    if (!lse_.empty())
      others.push_back({lse_, lse, Extents(std::vector(sizes_.values.begin(), sizes_.values.end() - 1))});
    output_.deliver(o, sizes_, json,
                    {{"basis", to_string(made_.basis)},
                     {"order", to_string(made_.order())},
                     {"notes", texts_of(made_.notes)},
                     {"varying", report.varying_outputs + report.varying_lses},
                     {"backend", to_string(report.backend)}},
                    others);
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
    const Matrix actual = check_.read("o", attention_shape(operands_), sizes_, made_.out, inputs());
    return check_.deliver(check_attention(actual, made_.unit, operands_, made_.schedule, request_.execution),
                          sizes_, json);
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
