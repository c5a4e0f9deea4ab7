// Which unit a vendor's library gives a call, and in which order it sums. There are three kinds of call:
// products, attention and convolutions. Each has a Call, an Order and a Prediction.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tcnum/attention.hpp"
#include "tcnum/catalog.hpp"
#include "tcnum/complex.hpp"
#include "tcnum/convolution.hpp"
#include "tcnum/matmul.hpp"

namespace TCNUM_EXPORT tcnum {

/// How A and then B are stored: N by rows, and T by columns. A linear layer's forward product is NT.
enum class Layout : std::uint8_t { nn, nt, tn, tt };

/// What a prediction rests on, the firmest first.
enum class Basis : std::uint8_t {
  recorded,  ///< The card was probed with this call, or its library named a kernel that was probed.
  inferred,  ///< Calls of this kind were sampled on the card, but not this one.
  assumed,   ///< Nothing measured covers the call.
  given,     ///< The user stated the order, so nothing is predicted.
};

/// What a report adds if it counts an inferred order.
inline constexpr std::string_view inferred_order_note =
    "an inferred order rests on similar calls and can be wrong; tcnum.torch.record settles it";

EnumNames enum_names(Layout);
EnumNames enum_names(Basis);

/// An M x K by K x N product, as a framework hands it to the library: all that can decide the kernel.
struct LibraryCall {
  Index m = 0;
  Index n = 0;
  Index k = 0;
  Format in = bf16;  ///< tf32 stands for f32 operands where the library may use tf32.
  Layout layout = Layout::nt;
  bool bias = false;  ///< One value for each column.

  std::optional<Format> b = {};    ///< Unset means `in`.
  std::optional<Format> out = {};  ///< Unset means `in`; but f32 for tf32, bf16 for FP8 and s32 for integers.
  bool has_c = false;
  bool c_is_row = false;  ///< C is one row without gaps, which is repeated.
  double alpha = 1;
  double beta = 1;
  Index batches = 1;
  bool grouped = false;  ///< It is one of the products of a grouped call.

  Index a_stride = 0;  ///< From one stored row or column to the next, in elements; 0 means no gap.
  Index b_stride = 0;
  Index alignment = 256;        ///< The largest power of two that divides every operand's address.
  bool strided_result = false;  ///< It is not stored by rows without gaps.

  ScaleLayout a_scale_layout = {};
  ScaleLayout b_scale_layout = {};
  /// The format of scales that the instruction itself applies. Unset means ue4m3 for blocks of 16 k, ue8m0
  /// for blocks of 32, and otherwise that it applies none.
  std::optional<Format> unit_scale = {};

  /// FP8 sums may stay in the unit throughout, and f16 ones may be kept in f16.
  bool fast_accumulation = false;
  bool wide_reduction = false;  ///< Splits must not be added in the output's format.
  bool backward = false;        ///< It computes a gradient.

  bool is_complex = false;  ///< The formats are then those of each part.
  double alpha_imag = 0;
  double beta_imag = 0;

  /// If not negative, cuDNN makes the call for a 1x1 convolution, and lends it this many bytes.
  Index cudnn_workspace = -1;

  friend bool operator==(const LibraryCall&, const LibraryCall&) = default;
};

/// A call of PyTorch's scaled_dot_product_attention.
struct AttentionCall {
  Index batch = 1;
  Index heads = 1;
  Index kv_heads = 0;  ///< 0 means `heads`.
  Index queries = 0;
  Index keys = 0;
  Index head = 0;        ///< The columns of Q and K.
  Index value_head = 0;  ///< Those of V; 0 means `head`.
  Format in = bf16;
  bool causal = false;
  bool mask = false;
  bool nonpositive_scale = false;

  /// Those that may run, between commas and in order of preference. Empty means PyTorch's own order.
  std::string kernels = {};
  Index splits = 0;              ///< 0 leaves it to the kernel.
  bool modifies_scores = false;  ///< It has a window, a cap or sinks, which PyTorch's function lacks.
  bool dropout = false;

  friend bool operator==(const AttentionCall&, const AttentionCall&) = default;
};

/// A call of PyTorch's convolution, or of one of its gradients. The sizes are those of the forward pass.
struct ConvolutionCall : ConvolutionGeometry {
  Index images = 1;
  Index channels = 0;
  Index filters = 0;
  Format in = bf16;  ///< tf32 stands for f32 operands where the library may use tf32.
  bool bias = false;
  bool channels_last = false;
  ConvolutionPass pass = ConvolutionPass::forward;
  bool transposed = false;     ///< It is a pass of a transposed convolution, which cuDNN always gets.
  bool deterministic = false;  ///< Kernels that add atomically are ruled out.

  friend bool operator==(const ConvolutionCall&, const ConvolutionCall&) = default;
};

/// A product's has every field but the sizes.
const FieldTable<LibraryCall>& field_table(const LibraryCall*);
const FieldTable<AttentionCall>& field_table(const AttentionCall*);
const FieldTable<ConvolutionCall>& field_table(const ConvolutionCall*);

/// The call that these operands make, but for its formats. Their strides tell how they are stored, and no
/// element is read. In attention, `batch` of them share the heads.
LibraryCall call_of(const Operands& operands);
LibraryCall call_of(const ComplexOperands& operands);
AttentionCall call_of(const AttentionOperands& operands, Index batch = 1);
ConvolutionCall call_of(const ConvolutionOperands& operands);
ConvolutionCall gradient_call_of(const ConvolutionGradientOperands& operands);

/// What a kernel does, for any call that it may get. docs/guides/profiles.md gives its text.
struct Order {
  std::string instruction = {};  ///< Empty for the library's usual one.
  bool on_cores = false;         ///< It uses the GPU's ordinary cores instead.
  std::string note = {};         ///< An order with a note is a guess.
};

/// Changes to the library's habits, and the rules that fit them to one K.
struct OrderSteps {
  Changes<Schedule> changes = {};
  Index whole_tile = 0;    ///< The splits' tile, if it divides K.
  bool even_runs = false;  ///< The lanes' run shrinks until each lane of a split has one.
  /// A split's length is rounded down before it is rounded up to whole tiles, so one more may be needed.
  bool short_splits = false;
  bool drops_rest = false;  ///< The same, but what is left over is left out.
};

struct ProductOrder : Order {
  struct Region {
    Position origin;
    Shape shape;
    OrderSteps steps;
  };

  OrderSteps steps = {};
  std::vector<Region> regions = {};
};

struct AttentionOrder : Order {
  AttentionKernel kernel = AttentionKernel::cudnn;
  AttentionSchedule schedule = {};
  bool is_unfused = false;  ///< No fused kernel took the call.
};

struct ConvolutionOrder : ProductOrder {
  ConvolutionSchedule layout = {};  ///< But for its product and its regions.
  bool is_finite_only = false;      ///< It holds only if the operands and the result are finite.
};

/// An order's own field, or one of its schedule's.
void set_field(ProductOrder& order, std::string_view name, const FieldValue& value);
void set_field(AttentionOrder& order, std::string_view name, const FieldValue& value);
void set_field(ConvolutionOrder& order, std::string_view name, const FieldValue& value);

/// What every prediction has.
template <class Steps>
struct PredictionOf {
  Unit unit;
  const Instruction* row = nullptr;  ///< Null for a unit that is not in the catalog, such as ordinary cores.
  Steps schedule = {};               ///< It has the call's factors and output format.
  Basis basis = Basis::assumed;
  std::string note = {};  ///< Why it is assumed, if it is.

  friend bool operator==(const PredictionOf&, const PredictionOf&) = default;
};

/// The card on which cuBLAS emulates FP64.
struct EmulatingCard {
  int multiprocessors = 0;  ///< 0 if the order is not the card's to choose.

  friend bool operator==(const EmulatingCard&, const EmulatingCard&) = default;
};

struct Prediction : PredictionOf<Schedule> {
  std::vector<Region> regions = {};  ///< They do not follow `schedule`.
  /// Set while the scheme `cublas-fp64` has yet to see the operands, which decide its bits and its splits.
  std::optional<EmulatingCard> emulation = {};
  /// What that scheme then reports: the bits that were given, or that its dynamic mode found, or -1 if there
  /// is no such count. If the call runs in FP64, the unit and the schedule say so.
  int mantissa_bits = 0;

  /// With all that the operands decide, which are those of the whole call.
  Prediction for_operands(const Operands& operands) const;
  Prediction for_operands(const ComplexOperands& operands) const;

  /// The functions of these names, regions and all. The operands may be the first rows and columns of the
  /// call's.
  Matrix matmul(const Operands& operands, const Execution& execution = {}) const;
  Report matmul_into(const MutableMatrixView& d, const Operands& operands,
                     const Execution& execution = {}) const;
  ComplexMatrix matmul(const ComplexOperands& operands, const Execution& execution = {}) const;
  Report matmul_into(const MutableComplexView& d, const ComplexOperands& operands,
                     const Execution& execution = {}) const;

  /// The options of `tcnum matmul` that give `unit` and `schedule`.
  std::vector<std::string> options() const;

  friend bool operator==(const Prediction&, const Prediction&) = default;
};

struct AttentionPrediction : PredictionOf<AttentionSchedule> {
  AttentionKernel kernel = AttentionKernel::cudnn;
  /// If false, none of the kernels takes the call, and PyTorch makes it of products and a softmax. The rest
  /// is then what the nearest kernel would do, and is assumed.
  bool is_fused = true;
  int multiprocessors = 0;  ///< The card's.

  AttentionOrder order() const;

  friend bool operator==(const AttentionPrediction&, const AttentionPrediction&) = default;
};

/// The backward pass of a call whose forward pass is `forward`. It has the same unit. `deterministic` is
/// PyTorch's use_deterministic_algorithms().
PredictionOf<AttentionGradientSchedule> predict_gradients(const AttentionPrediction& forward,
                                                          const AttentionCall& call,
                                                          bool deterministic = false);

struct ConvolutionPrediction : PredictionOf<ConvolutionSchedule> {
  bool is_finite_only = false;

  friend bool operator==(const ConvolutionPrediction&, const ConvolutionPrediction&) = default;
};

/// The order of PyTorch's own depthwise kernel, if that takes the call.
std::optional<ConvolutionOrder> depthwise_order(const ConvolutionCall& call);

/// Where a profile was measured.
struct Provenance {
  std::string gpu = {};   ///< A name for find_architecture().
  std::string card = {};  ///< As its driver names it. It and the rest are empty if nothing was measured.
  int multiprocessors = 0;
  std::string library = {};  ///< With its version.

  friend bool operator==(const Provenance&, const Provenance&) = default;
};

/// What a library does on a card. It is cheap to copy, and a copy does not see what is added to another.
class Profile {
 public:
  /// The shipped profile of that card, or else one that holds only what is assumed of its library. An empty
  /// name stands for no GPU at all. Reads no file; <tcnum/profile_file.hpp> reads users' own.
  explicit Profile(std::string_view gpu);
  /// One to add() measurements to.
  explicit Profile(const Provenance& provenance);

  /// The library's readers make these.
  struct Contents;
  explicit Profile(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}
  const Contents& contents() const { return *contents_; }

  const Provenance& provenance() const;

  /// A product that this profile lacks is put to the shipped ones of its architecture, whose answer is
  /// assumed unless the card and the library are the same. Throws if the call is invalid, or the GPU lacks
  /// its formats.
  Prediction predict(const LibraryCall& call) const;
  /// Attention that it lacks follows the rules by which the libraries choose. That is inferred on the shipped
  /// card with its library, and otherwise assumed.
  AttentionPrediction predict_attention(const AttentionCall& call) const;
  /// A convolution that it lacks gets the order of PyTorch's depthwise kernel if that takes it, or else
  /// `of_engine`, which is that of the engine that cuDNN names. Both are inferred on the shipped card with
  /// its library. Any other is assumed to get the commonest order of calls like it.
  ConvolutionPrediction predict_convolution(const ConvolutionCall& call,
                                            const std::optional<ConvolutionOrder>& of_engine = {}) const;
  // These take no list in braces, which is always a product.
  auto predict(const std::same_as<AttentionCall> auto& call) const { return predict_attention(call); }
  auto predict(const std::same_as<ConvolutionCall> auto& call) const { return predict_convolution(call); }

  /// Records the order of one call, in place of any that it had.
  void add(const LibraryCall& call, const ProductOrder& order);
  void add(const AttentionCall& call, const AttentionOrder& order);
  void add(const ConvolutionCall& call, const ConvolutionOrder& order);

  /// What predict() would give if the call were recorded with that order.
  Prediction follow(const LibraryCall& call, const ProductOrder& order) const;
  AttentionPrediction follow(const AttentionCall& call, const AttentionOrder& order) const;
  ConvolutionPrediction follow(const ConvolutionCall& call, const ConvolutionOrder& order) const;

  /// The library's habits alone, for a kernel that runs the call on this unit and does not split K; or else
  /// for one that takes these steps.
  Schedule habits_for(const LibraryCall& call, const Unit& unit, const OrderSteps& steps = {}) const;

  /// What this profile's `routines` infer for a call, or else the shipped profile's, if either does.
  std::optional<ProductOrder> order_of_routine(const LibraryCall& call) const;

  /// The orders of real products in this profile and in the shipped one, each once, without regions or notes.
  std::vector<ProductOrder> orders() const;

  /// The options by which this profile names a call, less any that its library ignores.
  std::string name_of(const LibraryCall& call) const;
  std::string name_of(const AttentionCall& call) const;
  std::string name_of(const ConvolutionCall& call) const;

 private:
  /// Contents of its own, which it may change.
  Contents& edit();

  std::shared_ptr<const Contents> contents_;
};

/// Consecutive values of M whose calls sum alike.
struct RowCounts {
  Index first = 0;
  Index last = 0;
  int order = 0;          ///< From 0. A row has the same bits in all runs that share it.
  Prediction prediction;  ///< For `first`. All of the run have its basis.
};

/// How the order changes as the call's M goes from 1 to `most`, which is at most 2^20.
std::vector<RowCounts> predict_by_rows(const Profile& profile, const LibraryCall& call, Index most);

std::string to_string(const ProductOrder& order);
std::string to_string(const AttentionOrder& order);
std::string to_string(const ConvolutionOrder& order);
std::string to_string(const Provenance& provenance);
std::string to_string(const Prediction& prediction);
std::string to_string(const AttentionPrediction& prediction);
std::string to_string(const ConvolutionPrediction& prediction);
/// A table with a line for each run.
std::string to_string(const std::vector<RowCounts>& runs);

/// A schedule that a library was seen to use, and what must hold for the library to use it.
struct Preset {
  std::string name;
  std::string assumes;
  /// As on an H100. Copy it to set the output's format, alpha or beta. On another GPU, a `convert` that is
  /// set gives way to library_conversion().
  Schedule schedule;

  friend bool operator==(const Preset&, const Preset&) = default;
};

/// How the vendor's library rounds wider operands for this instruction.
Rounding library_conversion(const Instruction& row);

/// Valid until the program ends.
std::span<const Preset> presets();

/// By name, in any case and with '-' or '_'. Throws an Error that lists the names.
const Preset& find_preset(std::string_view name);

}  // namespace tcnum
