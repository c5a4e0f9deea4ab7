// Which unit a vendor's library gives a call, and in which order it sums. docs/guides/profiles.md says how
// this was measured, and how often it is right.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tcnum/attention.hpp"
#include "tcnum/catalog.hpp"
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
};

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

  friend bool operator==(const LibraryCall&, const LibraryCall&) = default;
};

/// The options for every field but the sizes, and set_field() as for a schedule.
std::span<const OptionSpec> library_call_options();
void set_field(LibraryCall& call, std::string_view name, std::string_view value);

struct Prediction {
  Unit unit;
  const Instruction* row = nullptr;  ///< Null for a kernel on the GPU's ordinary cores.
  /// Of every output outside `regions`. It has the call's alpha, beta and output format.
  Schedule schedule = {};
  Basis basis = Basis::assumed;
  std::string note = {};             ///< Why it is assumed, if it is.
  std::vector<Region> regions = {};  ///< A shipped profile gives none.

  /// The functions of these names, regions and all. The operands may be the first rows and columns of the
  /// call's.
  Matrix matmul(const Operands& operands, const Execution& execution = {}) const;
  Report matmul_into(const MutableMatrixView& d, const Operands& operands,
                     const Execution& execution = {}) const;

  /// The options of `tcnum matmul` that give `unit` and `schedule`.
  std::vector<std::string> options() const;

  friend bool operator==(const Prediction&, const Prediction&) = default;
};

/// cuDNN's, FlashAttention-2's, the memory-efficient one, and FlashAttention-3's, which PyTorch does not
/// ship.
enum class AttentionKernel : std::uint8_t { cudnn, flash, efficient, flash3 };

EnumNames enum_names(AttentionKernel);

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

  /// Those that may run, between commas and in order of preference. Empty means the library's own order.
  std::string kernels = {};
  Index splits = 0;  ///< 0 leaves it to the kernel.

  friend bool operator==(const AttentionCall&, const AttentionCall&) = default;
};

/// The call that these operands make in this format, where `batch` of them share the heads.
AttentionCall attention_call(const AttentionOperands& operands, const Format& in, Index batch = 1);
void set_field(AttentionCall& call, std::string_view name, std::string_view value);

struct AttentionPrediction {
  Unit unit;
  const Instruction* row = nullptr;  ///< Null for a kernel on the GPU's ordinary cores.
  AttentionKernel kernel = AttentionKernel::cudnn;
  AttentionSchedule schedule = {};
  Basis basis = Basis::assumed;
  std::string note = {};  ///< Why it is assumed, if it is.
  /// If false, none of the kernels takes the call, and PyTorch makes it of products and a softmax. The rest
  /// is then what the nearest kernel would do, and is assumed.
  bool is_fused = true;

  /// As a profile states it.
  std::string order() const;

  friend bool operator==(const AttentionPrediction&, const AttentionPrediction&) = default;
};

/// A call of PyTorch's convolution.
struct ConvolutionCall : ConvolutionGeometry {
  Index images = 1;
  Index channels = 0;
  Index filters = 0;
  Format in = bf16;  ///< tf32 stands for f32 operands where the library may use tf32.
  bool bias = false;
  bool channels_last = false;

  friend bool operator==(const ConvolutionCall&, const ConvolutionCall&) = default;
};

/// The call that these operands make in this format. The strides of X tell whether its channels are last.
ConvolutionCall convolution_call(const ConvolutionOperands& operands, const Format& in);
void set_field(ConvolutionCall& call, std::string_view name, std::string_view value);

struct ConvolutionPrediction {
  Unit unit;
  const Instruction* row = nullptr;   ///< Null for a kernel on the GPU's ordinary cores.
  ConvolutionSchedule schedule = {};  ///< It has the call's output format.
  Basis basis = Basis::assumed;
  std::string note = {};  ///< Why it is assumed, if it is.
  /// The schedule holds only if the operands and the result are finite.
  bool is_finite_only = false;

  friend bool operator==(const ConvolutionPrediction&, const ConvolutionPrediction&) = default;
};

/// Where a profile was measured.
struct Provenance {
  std::string gpu = {};   ///< A name for find_architecture().
  std::string card = {};  ///< As its driver names it. It and the rest are empty if nothing was measured.
  int multiprocessors = 0;
  std::string library = {};  ///< With its version.

  friend bool operator==(const Provenance&, const Provenance&) = default;
};

/// What a library does on a card. It is immutable, cheap to copy, and may be used from several threads.
class Profile {
 public:
  /// The shipped profile of that card, or else one that holds only what is assumed of its library. An empty
  /// name stands for no GPU at all. Reads no file; <tcnum/profile_file.hpp> reads users' own.
  explicit Profile(std::string_view gpu);

  /// The library's readers make these.
  struct Contents;
  explicit Profile(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}

  const Provenance& provenance() const;

  /// A call that this profile lacks is put to the shipped one of its architecture, whose answer is assumed
  /// unless the card and the library are the same. Throws if the call is invalid, or the GPU lacks its
  /// formats.
  Prediction predict(const LibraryCall& call) const;

  /// A call that the profile lacks follows the rules by which the libraries choose. That is inferred on the
  /// shipped card with its library, and otherwise assumed.
  AttentionPrediction predict_attention(const AttentionCall& call) const;
  /// A call that the profile lacks is assumed to get the commonest order of calls like it.
  ConvolutionPrediction predict_convolution(const ConvolutionCall& call) const;

  // What a program needs to make a profile. Each text is as docs/guides/profiles.md describes it for the
  // file.

  std::string habits() const;
  /// Those of this profile, and then those of every shipped one.
  std::vector<std::string> orders() const;
  /// The options of the call, less any that this library ignores.
  std::string kind_of(const LibraryCall& call) const;
  /// What predict() would give if the call were recorded with that order.
  Prediction follow(std::string_view order, const LibraryCall& call) const;

  AttentionPrediction follow_attention(std::string_view order, const AttentionCall& call) const;
  ConvolutionPrediction follow_convolution(std::string_view order, const ConvolutionCall& call) const;

 private:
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

/// The options of a call, by which a profile names it. Throws if the call is invalid.
std::string to_string(const AttentionCall& call);
std::string to_string(const ConvolutionCall& call);

std::string to_string(const Provenance& provenance);
std::string to_string(const Prediction& prediction);
std::string to_string(const AttentionPrediction& prediction);
std::string to_string(const ConvolutionPrediction& prediction);
/// A table with a line for each run.
std::string to_string(const std::vector<RowCounts>& runs);

}  // namespace tcnum
