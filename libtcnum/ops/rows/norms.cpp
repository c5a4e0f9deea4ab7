// Layer, RMS and batch normalisation.
#include <array>

#include "ops/rows/kernels.hpp"
#include "scalar/device_math.hpp"
#include "scalar/joins.hpp"
#include "support/vectorised.hpp"

namespace tcnum::detail {
namespace {

/// The state of Welford's method.
struct Moments {
  float mean = 0;
  float squares = 0;  ///< The sum of the squared deviations.
  float count = 0;
};

// A row of whole, aligned vectors of 4 is dealt to 128 threads. That kernel multiplies by reciprocals.

constexpr Index vector_threads = 128;

Moments moments_by_vectors(std::span<const float> row) {
  std::array<Moments, vector_threads> threads{};
  for (std::size_t j = 0; j < row.size(); ++j) {
    auto& [mean, squares, count] = threads[j / 4 % vector_threads];
    const float delta = row[j] - mean;
    mean = std::fma(delta, 1 / ++count, mean);
    squares = std::fma(delta, row[j] - mean, squares);
  }
  return join_block(threads.data(), vector_threads, warp_size, [](const Moments& own, const Moments& other) {
    const float count = own.count + other.count;
    if (count == 0) return Moments{};
    const float delta = own.mean - other.mean;
    const float own_share = own.count * (1 / count);
    return Moments{std::fma(other.count * (1 / count), other.mean, own_share * own.mean),
                   std::fma(delta * delta * other.count, own_share, own.squares + other.squares), count};
  });
}

float squares_by_vectors(std::span<const float> row) {
  std::array<float, vector_threads> threads{};
  for (std::size_t j = 0; j < row.size(); ++j) {
    float& sum = threads[j / 4 % vector_threads];
    sum = std::fma(row[j], row[j], sum);
  }
  return join_block(threads.data(), vector_threads);
}

/// Any other row is dealt to 512 threads, which divide.
Moments moments_by_elements(std::span<const float> row) {
  std::array<Moments, 512> threads{};
  for (std::size_t j = 0; j < row.size(); ++j) {
    auto& [mean, squares, count] = threads[j % threads.size()];
    const float delta = row[j] - mean;
    mean += delta / ++count;
    squares = std::fma(delta, row[j] - mean, squares);
  }
  return join_block(
      threads.data(), std::ssize(threads), warp_size, [](const Moments& own, const Moments& other) {
        if (own.count == 0 || other.count == 0) return own.count == 0 ? other : own;
        const float count = own.count + other.count;
        const float delta = other.mean - own.mean;
        const float share = other.count / count;
        return Moments{std::fma(delta, share, own.mean),
                       std::fma(delta * delta * own.count, share, own.squares + other.squares), count};
      });
}

bool loads_vectors(const OperationCall& call) {
  return call.x.shape.columns % 4 == 0 && call.options.offset % 4 == 0;
}

struct Statistics {
  float mean;
  float rstd;
};

Statistics layer_statistics(const OperationCall& call, const float* values) {
  const std::span row(values, call.x.shape.columns);
  const Moments moments = loads_vectors(call) ? moments_by_vectors(row) : moments_by_elements(row);
  return {moments.mean, device::rsqrt(moments.squares / static_cast<float>(row.size()) + call.eps())};
}

void store_statistic(const OperationCall& call, float Statistics::*which) {
  call.for_each_row([&](const Position& /*row*/, float* values) {
    vectorised([&] { values[0] = layer_statistics(call, values).*which; });
  });
}

}  // namespace

void layer_mean_kernel(const OperationCall& call) { store_statistic(call, &Statistics::mean); }
void layer_rstd_kernel(const OperationCall& call) { store_statistic(call, &Statistics::rstd); }

void layer_norm_kernel(const OperationCall& call) {
  const Index length = call.x.shape.columns;
  const bool by_vectors = loads_vectors(call);
  const std::vector<float> weight = floats_or(call.weight, length, 1);
  // Adding -0 changes nothing, as where the kernel leaves the addition out.
  const std::vector<float> bias = floats_or(call.bias, length, by_vectors ? -0.0F : 0.0F);
  const bool fuses_deviation = !call.weight;
  call.for_each_row([&](const Position& /*row*/, float* values) {
    vectorised([&] {
      const std::span row(values, length);
      const auto [mean, factor] = layer_statistics(call, values);
      for (Index j = 0; j < length; ++j) {
        const float centred = row[j] - mean;
        row[j] = fuses_deviation ? std::fma(centred, factor, bias[j])
                                 : std::fma(centred * factor, weight[j], bias[j]);
      }
    });
  });
}

void rms_norm_kernel(const OperationCall& call) {
  const Index length = call.x.shape.columns;
  const std::vector<float> weight = floats_or(call.weight, length, 1);
  call.for_each_row([&](const Position& /*row*/, float* values) {
    vectorised([&] {
      const std::span row(values, length);
      const Moments moments =
          loads_vectors(call) ? Moments{.squares = squares_by_vectors(row)} : moments_by_elements(row);
      const float mean_square =
          std::fma(moments.mean, moments.mean, moments.squares / static_cast<float>(length));
      const float factor = device::rsqrt(mean_square + call.eps());
      for (Index j = 0; j < length; ++j) row[j] = row[j] * factor * weight[j];
    });
  });
}

void batch_norm_kernel(const OperationCall& call) {
  const Index channels = call.x.shape.rows;
  const std::vector<float> means = floats_or(call.mean, channels, 0);
  const std::vector<float> variances = floats_or(call.variance, channels, 1);
  const std::vector<float> weights = floats_or(call.weight, channels, 1);
  const std::vector<float> biases = floats_or(call.bias, channels, 0);
  // These calls go to cuDNN, whose kernel for that layout first folds the four into a factor and a shift.
  const bool is_folded = call.options.channels_last && call.weight && call.bias &&
                         call.weight->format == f32 && call.x.format != bf16;
  call.for_each_row([&](const Position& at, float* values) {
    const float mean = means[at.row];
    const float weight = weights[at.row];
    const float bias = biases[at.row];
    const float factor = device::rsqrt(variances[at.row] + call.eps());
    const std::span row(values, call.x.shape.columns);
    vectorised([=] {
      const float shift = std::fma(-(mean * weight), factor, bias);
      for (float& x : row)
        x = is_folded ? std::fma(x, weight * factor, shift) : std::fma(weight * (x - mean), factor, bias);
    });
  });
}

}  // namespace tcnum::detail
