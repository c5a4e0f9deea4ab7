// Calls cuRAND as PyTorch's kernels do, with the transforms and the 16-bit types of PyTorch's own headers.
#include <ATen/core/TransformationHelper.h>
#include <curand_kernel.h>

namespace transformation = at::transformation;
using State = curandStatePhilox4_32_10_t;

enum Kind { uniform, normal, log_normal, cauchy, exponential, geometric, bernoulli, newer_exponential };

template <class T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

struct Thread {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  int count = gridDim.x * blockDim.x;
  State state;

  __device__ Thread(uint64_t seed, uint64_t offset) { curand_init(seed, index, offset, &state); }

  /// Gives `use` an element's index and its value, from the vectors that `make` returns.
  template <class Make, class Use>
  __device__ void spaced(int n, Make make, Use use) {
    for (int i = index; i < n;) {
      const auto values = make(&state);
      for (unsigned lane = 0; lane < sizeof values / sizeof values.x && i < n; ++lane, i += count)
        use(i, (&values.x)[lane]);
    }
  }
};

template <class T>
__device__ T shaped(Kind kind, Real<T> x, Real<T> a, Real<T> b) {
  if constexpr (!std::is_integral_v<T>) {
    const T from = a, to = b, range = to - from;
    const T spread = x * static_cast<Real<T>>(range) + from;
    if (kind == uniform) return Real<T>(spread) == Real<T>(to) ? from : spread;
    if (kind == normal) return transformation::normal(x, a, b);
    if (kind == log_normal) return transformation::log_normal(transformation::normal(x, a, b));
    if (kind == cauchy) return transformation::cauchy(x, a, b);
    if (kind == exponential) return transformation::exponential(x, a);
  }
  return static_cast<T>(kind == geometric ? transformation::geometric(x, a)
                                          : transformation::bernoulli(x, a));
}

template <class T>
__device__ void reals(Thread thread, T* y, int n, Kind kind, double a, double b) {
  const auto make = [=](State* state) {
    const bool is_normal = kind == normal || kind == log_normal;
    if constexpr (std::is_same_v<T, double>) {
      return is_normal ? curand_normal2_double(state) : curand_uniform2_double(state);
    } else {
      return is_normal ? curand_normal4(state) : curand_uniform4(state);
    }
  };
  if (kind != newer_exponential)
    return thread.spaced(n, make, [=](int i, auto x) { y[i] = shaped<T>(kind, x, a, b); });
  const auto words = [](State* state) { return curand4(state); };
  thread.spaced(n, words, [=](int i, unsigned word) {
    const float u = _curand_uniform(word);
    const float x =
        word < (1 << 24) - 1 ? u * (1 + u * (0.5F + u * (1.0F / 3))) : -__logf(_curand_uniform(~word));
    y[i] = static_cast<T>(1 / static_cast<float>(a) * fmaxf(x, std::is_same_v<T, at::Half> ? 0x1p-24F : 0));
  });
}

/// A `range` of 0 is all 64 bits, and one of 1 is that of the type.
template <class T>
__device__ void integers(Thread thread, T* y, int n, int64_t least, uint64_t range) {
  const auto use = [=](int i, auto word) {
    y[i] = range == 0   ? transformation::uniform_int_full_range<T>(word)
           : range == 1 ? transformation::uniform_int<T>(word)
                        : transformation::uniform_int_from_to<T>(word, range, least);
  };
  const auto narrow = [](State* state) { return curand4(state); };
  const auto wide = [](State* state) {
    const uint4 x = curand4(state);
    return ulonglong2{uint64_t{x.x} << 32 | x.y, uint64_t{x.z} << 32 | x.w};
  };
  const bool is_wide = range == 1 ? sizeof(T) == 8 : range - 1 >= (1 << 28) - 1;
  is_wide ? thread.spaced(n, wide, use) : thread.spaced(n, narrow, use);
}

template <class T>
__device__ void dropout(Thread thread, T* y, int n, bool* mask, const T* x, double chance, int width,
                        int is_newer) {
  const Real<T> keep = chance, scale = 1.0 / keep;
  const auto use = [=](int i, float u) {
    mask[i] = u < keep;
    y[i] = x[i] * static_cast<float>(u < keep) * scale;
  };
  const auto make = [](State* state) { return curand_uniform4(state); };
  if (width == 1) return thread.spaced(n, make, use);
  for (int first = thread.index * width; first < n; first += thread.count * width) {
    for (int i = 0; i < width; ++i) use(first + i, curand_uniform(&thread.state));
    if (width == 2 && !is_newer) skipahead(2, &thread.state);
  }
}

#define KERNEL(NAME, T, ...) \
  extern "C" __global__ void NAME(uint64_t seed, uint64_t offset, T* y, int n, __VA_ARGS__)
#define NUMBERS(NAME, T)                                                                              \
  KERNEL(reals_##NAME, T, Kind kind, double a, double b) { reals({seed, offset}, y, n, kind, a, b); } \
  KERNEL(integers_##NAME, T, int64_t least, uint64_t range) { integers({seed, offset}, y, n, least, range); }
#define FLOATS(NAME, T)                                                                     \
  NUMBERS(NAME, T)                                                                          \
  KERNEL(dropout_##NAME, T, bool* mask, const T* x, double keep, int width, int is_newer) { \
    dropout({seed, offset}, y, n, mask, x, keep, width, is_newer);                          \
  }

FLOATS(float16, at::Half)
FLOATS(bfloat16, at::BFloat16)
FLOATS(float32, float)
FLOATS(float64, double)
NUMBERS(bool, bool)
NUMBERS(uint8, uint8_t)
NUMBERS(int16, int16_t)
NUMBERS(int32, int32_t)
NUMBERS(int64, int64_t)

KERNEL(chances_bool, bool, const double* chances) {
  Thread thread(seed, offset);
  for (int i = 4 * thread.index; i < min(n, 4 * thread.index + 4); ++i)
    y[i] = curand_uniform(&thread.state) <= chances[i];
}

/// Shuffles each run of equal keys, with the words of the thread at its start.
KERNEL(shuffle_int64, int64_t, const int64_t* keys) {
  Thread thread(seed, offset);
  const int first = thread.index;
  if (first >= n || (first > 0 && keys[first - 1] == keys[first])) return;
  int size = 1;
  while (first + size < n && keys[first + size] == keys[first]) ++size;
  for (; size > 1; --size) {
    const int other = first + curand(&thread.state) % size;
    const int64_t moved = y[other];
    y[other] = y[first + size - 1];
    y[first + size - 1] = moved;
  }
}
