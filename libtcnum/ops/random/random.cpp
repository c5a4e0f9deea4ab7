#include "tcnum/random.hpp"

#include <algorithm>

#include "format/carrier.hpp"
#include "ops/random/distributions.hpp"
#include "ops/random/philox.hpp"
#include "scalar/float_rows.hpp"
#include "support/float_environment.hpp"
#include "support/integers.hpp"
#include "support/text.hpp"
#include "support/vectorised.hpp"
#include "support/workers.hpp"

namespace tcnum {
namespace detail::drawing {
namespace {

/// The threads of a block. A job is one counter of each.
constexpr Index block_size = 256;

template <class T, int Count>
using Rows = std::array<std::array<T, block_size>, Count>;

/// The values that 128 bits give, each for all the threads of a block.
template <class T>
using Lanes = Rows<T, 16 / sizeof(T)>;

using BlockWords = Lanes<std::uint32_t>;

void check_row(const MatrixView& view, Index count) {
  const Format& format = view.format;
  if (!format.is_integer() && format != f16 && format != bf16 && format != f32 && format != f64)
    fail("random numbers are in f16, bf16, f32, f64 or integers, and not in ", format);
  if (count < 0 || view.shape != Shape{1, 1, count})
    fail("a view for random numbers is ", view.shape, ", but must be one row of ", count);
}

void check_stream(const RandomStream& stream) {
  if (stream.offset % 4 != 0) fail("the stream's offset is ", stream.offset, ", but must be a multiple of 4");
  if (stream.multiprocessors < 1 || stream.threads_per_multiprocessor < block_size)
    fail("the stream has ", stream.multiprocessors, " multiprocessors of ", stream.threads_per_multiprocessor,
         " threads, but needs at least one of ", block_size);
}

/// A thread for each element, or as many as the card holds at once.
Index grid_threads(const RandomStream& stream, Index count) {
  const Index most = stream.multiprocessors * (stream.threads_per_multiprocessor / block_size);
  return block_size * std::clamp<Index>(divide_up(count, block_size), 1, most);
}

void skip_steps(RandomStream& stream, Index steps) { stream.offset += 4 * static_cast<std::uint64_t>(steps); }

BlockWords words_of_block(const RandomStream& stream, Index step, Index first_thread) {
  BlockWords words;
  vectorised([&words, first_thread, seed = stream.seed, counter = stream.offset / 4 + step] {
    for (Index j = 0; j < block_size; ++j) {
      const philox::Words own = philox::words_of(seed, counter, first_thread + j);
      for (int lane = 0; lane < 4; ++lane) words[lane][j] = own[lane];
    }
  });
  return words;
}

/// Calls `work(turn, first_thread)` for each block of `threads`, in each turn of their loop.
void for_each_block(Index turns, Index threads, const Execution& execution, const auto& work) {
  const Index blocks = divide_up(threads, block_size);
  const Index jobs = turns * blocks;
  Execution own = execution;
  if (jobs < 64 && own.threads >= 0) own.threads = 1;
  const auto worker = [&](const auto& next_job) {
    for (Index job = next_job(); job >= 0; job = next_job()) work(job / blocks, job % blocks * block_size);
  };
  share_jobs(jobs, own, worker, jobs >= 4096);
}

// Between registers and rows

void load_run(const MatrixView& x, Index first, Index count, float* to) {
  load_floats(x, {0, 0, first}, count, to);
}

void load_run(const MatrixView& x, Index first, Index count, double* to) {
  const Carrier carrier(x.format);
  read_row(x, {0, 0, first}, count, [&](Index j, Code code) { to[j] = carrier.widen(code); });
}

void store_run(const MutableMatrixView& y, Index first, Index count, const double* from) {
  write_row(y, {0, 0, first}, count, [=](Index j) { return std::bit_cast<Code>(from[j]); });
}

/// A GPU's conversion saturates at 32 or 64 bits, and a narrower type takes the low ones.
Code integer_code(const Format& format, float x) {
  const int bits = std::max(format.bits(), 32) - (format.is_signed ? 1 : 0);
  const float limit = 2 * static_cast<float>(Code{1} << (bits - 1));
  if (x >= limit) return ~Code{0} >> (64 - bits);
  if (x >= 0) return static_cast<Code>(x);
  if (!format.is_signed || std::isnan(x)) return 0;
  return static_cast<Code>(static_cast<std::int64_t>(std::max(x, -limit)));
}

void store_run(const MutableMatrixView& y, Index first, Index count, const float* from) {
  if (!y.format.is_integer()) return store_floats(y, {0, 0, first}, count, from);
  write_row(y, {0, 0, first}, count, [&](Index j) { return integer_code(y.format, from[j]); });
}

/// PyTorch takes an integer to a 16-bit float by way of f32.
void store_integer(const MutableMatrixView& y, Index at, std::int64_t value) {
  if (y.format.is_integer()) return y.set_code({0, 0, at}, static_cast<Code>(value));
  if (y.format == f64) return y.set_code({0, 0, at}, std::bit_cast<Code>(static_cast<double>(value)));
  const auto narrow = static_cast<float>(value);
  store_run(y, at, 1, &narrow);
}

template <class Real>
void round_run(const Format& format, Real* values, Index count) {
  if (format.bytes() != 2) return;
  std::uint16_t codes[block_size];
  const MutableMatrixView row = view(codes, 1, count, format);
  store_run(row, 0, count, values);
  load_run(row, 0, count, values);
}

/// Calls `action` with a zero of the type in which a kernel computes for this format.
void with_register(const Format& format, const auto& action) { format == f64 ? action(0.0) : action(0.0F); }

// From words to numbers. Each fills at least the first `wanted` lanes.

void make_uniform(const BlockWords& words, Index wanted, Lanes<float>& x) {
  vectorised([&] {
    for (Index lane = 0; lane < wanted; ++lane) {
      for (Index j = 0; j < block_size; ++j) x[lane][j] = philox::uniform(words[lane][j]);
    }
  });
}

void make_uniform(const BlockWords& words, Index wanted, Lanes<double>& x) {
  vectorised([&] {
    for (Index lane = 0; lane < wanted; ++lane) {
      for (Index j = 0; j < block_size; ++j)
        x[lane][j] = philox::uniform(words[2 * lane][j], words[2 * lane + 1][j]);
    }
  });
}

void make_normal(const BlockWords& words, Index wanted, Lanes<float>& x) {
  vectorised([&] {
    for (Index lane = 0; lane < wanted; lane += 2) {
      for (Index j = 0; j < block_size; ++j) {
        const float radius = std::sqrt(-2 * device::log(philox::uniform(words[lane][j])));
        const float angle = philox::angle(words[lane + 1][j]);
        x[lane][j] = sfu::sin(angle) * radius;
        x[lane + 1][j] = sfu::cos(angle) * radius;
      }
    }
  });
}

void make_normal(const BlockWords& words, Index /*wanted*/, Lanes<double>& x) {
  make_uniform(words, 2, x);
  vectorised([&] {
    for (Index j = 0; j < block_size; ++j) {
      const double radius = std::sqrt(-2 * device64::log(x[0][j]));
      const auto [sine, cosine] = device64::sincospi(2 * x[1][j]);
      x[0][j] = sine * radius;
      x[1][j] = cosine * radius;
    }
  });
}

template <class Real>
void map_run(Real* x, Index count, auto function) {
  vectorised([=] {
    for (Index j = 0; j < count; ++j) x[j] = function(x[j]);
  });
}

/// The bounds and their distance are rounded to the format. What rounds to the upper bound becomes the lower.
template <class Real>
void spread_run(Real* x, Index count, const Format& format, Real from, Real to) {
  Real bounds[] = {from, to};
  round_run(format, bounds, 2);
  Real range = bounds[1] - bounds[0];
  round_run(format, &range, 1);
  map_run(x, count, [=](Real u) { return std::fma(u, range, bounds[0]); });
  round_run(format, x, count);
  map_run(x, count, [=](Real value) { return value == bounds[1] ? bounds[0] : value; });
}

template <class Real>
void shape_run(Real* x, Index count, const Format& format, Distribution distribution, Real a, Real b) {
  using namespace distributions;
  const auto map = [=](auto function) { map_run(x, count, function); };
  switch (distribution) {
    case Distribution::uniform: return spread_run(x, count, format, a, b);
    case Distribution::normal: return map([=](Real z) { return std::fma(z, b, a); });
    case Distribution::log_normal: return map([=](Real z) { return exp_of(std::fma(z, b, a)); });
    case Distribution::cauchy: return map([=](Real u) { return std::fma(b, cauchy(u), a); });
    case Distribution::exponential: return map([=](Real u) { return exponential(u, a); });
    case Distribution::geometric: return map([=](Real u) { return geometric(u, a); });
    case Distribution::bernoulli: return map([=](Real u) { return u < a ? Real{1} : Real{0}; });
  }
}

// Which thread draws which element

/// The counters that each thread takes, if one gives it values of type T.
template <class T>
Index steps_for(const RandomStream& stream, Index count) {
  return divide_up(count, Index{16 / sizeof(T)} * grid_threads(stream, count));
}

/// The values of one counter lie a grid apart. `make(words, wanted, lanes)` makes them, and
/// `use(first, count, values)` is given a lane's.
template <class T>
void draw_spaced(Index count, const RandomStream& stream, const Execution& execution, const auto& make,
                 const auto& use) {
  constexpr Index lane_count = 16 / sizeof(T);
  const Index threads = grid_threads(stream, count);
  for_each_block(steps_for<T>(stream, count), threads, execution, [&](Index step, Index thread) {
    const Index start = step * lane_count * threads + thread;
    if (start >= count) return;
    const Index wanted = std::min(divide_up(count - start, threads), lane_count);
    Lanes<T> lanes;
    make(words_of_block(stream, step, thread), wanted, lanes);
    for (Index lane = 0; lane < wanted; ++lane) {
      const Index first = start + lane * threads;
      use(first, std::min(block_size, count - first), lanes[lane].data());
    }
  });
}

/// Draws `count` elements of y from `start`, and moves the stream on. What 32 bits cannot index is drawn in
/// halves, after the whole has had its share of the stream.
template <class T>
void fill_spaced(const MatrixView& y, Index start, Index count, RandomStream& stream,
                 const Execution& execution, const auto& make, const auto& use) {
  constexpr Index most = std::numeric_limits<std::int32_t>::max();
  const bool is_whole =
      count < 2 || (count <= most && (count - 1) * y.strides.column * y.format.bytes() < most);
  if (is_whole)
    draw_spaced<T>(count, stream, execution, make,
                   [&](Index first, Index n, T* x) { use(start + first, n, x); });
  skip_steps(stream, steps_for<T>(stream, count));
  if (is_whole) return;
  fill_spaced<T>(y, start, count / 2, stream, execution, make, use);
  fill_spaced<T>(y, start + count / 2, count - count / 2, stream, execution, make, use);
}

/// In each turn a thread serves `width` neighbours, and moves on by `stride` of its words.
/// `use(first, count, uniforms)` is given at most a block's worth at a time.
void draw_adjacent(Index count, Index threads, Index width, Index stride, const RandomStream& stream,
                   const Execution& execution, const auto& use) {
  for_each_block(divide_up(count, threads * width), threads, execution, [&](Index turn, Index thread) {
    const Index start = (turn * threads + thread) * width;
    if (start >= count) return;
    float uniforms[8 * block_size];
    Lanes<float> lanes;
    for (Index i = 0; i < width; ++i) {
      const Index word = turn * stride + i;
      if (i % 4 == 0) make_uniform(words_of_block(stream, word / 4, thread), 4, lanes);
      for (Index j = 0; j < block_size; ++j) uniforms[j * width + i] = lanes[word % 4][j];
    }
    for (Index done = 0; done < std::min(width * block_size, count - start); done += block_size)
      use(start + done, std::min(block_size, count - start - done), uniforms + done);
  });
}

void draw_fine_exponentials(const MutableMatrixView& y, RandomStream& stream, double rate,
                            const Execution& execution) {
  const auto make = [&](const BlockWords& words, Index wanted, Lanes<float>& x) {
    const float mean = 1 / static_cast<float>(rate);
    const float least = y.format == f16 ? 0x1p-24F : 0;
    vectorised([&] {
      for (Index lane = 0; lane < wanted; ++lane) {
        for (Index j = 0; j < block_size; ++j)
          x[lane][j] = mean * std::max(distributions::fine_exponential(words[lane][j]), least);
      }
    });
  };
  const auto store = [&](Index first, Index count, const float* x) { store_run(y, first, count, x); };
  fill_spaced<float>(y, 0, y.shape.columns, stream, execution, make, store);
}

template <class Word>
void draw_remainders(const MutableMatrixView& y, RandomStream& stream, const RandomIntegers& integers,
                     const Execution& execution) {
  const auto make = [](const BlockWords& words, Index /*wanted*/, Lanes<Word>& lanes) {
    if constexpr (sizeof(Word) == 4) {
      lanes = words;
    } else {
      for (Index lane = 0; lane < 2; ++lane) {
        for (Index j = 0; j < block_size; ++j)
          lanes[lane][j] = Word{words[2 * lane][j]} << 32 | words[2 * lane + 1][j];
      }
    }
  };
  const auto store = [&](Index first, Index count, const Word* words) {
    for (Index j = 0; j < count; ++j) {
      const std::uint64_t rest = integers.count == 0 ? words[j] : words[j] % integers.count;
      store_integer(y, first + j, static_cast<std::int64_t>(rest + integers.least));
    }
  };
  fill_spaced<Word>(y, 0, y.shape.columns, stream, execution, make, store);
}

/// A product that is invalid gives this NaN on a GPU, whatever the host's is.
double kept_value(double x, double kept, double scale) {
  const double y = x * kept * scale;
  return std::isnan(y) && !std::isnan(x) ? device64::as_double(0xFFF8000000000000) : y;
}

float kept_value(float x, float kept, float scale) { return x * kept * scale; }

/// So many that the keys all differ nine times in ten.
int key_bits(Index count) {
  const auto n = static_cast<double>(count);
  return static_cast<int>(std::ceil(std::log2(n - (6 * n * n + 1) / (std::log(0.9) * 12))));
}

}  // namespace
}  // namespace detail::drawing

void draw_into(const MutableMatrixView& y, RandomStream& stream, Distribution distribution, double first,
               double second, const Execution& execution) {
  using namespace detail::drawing;
  check_stream(stream);
  check_row(y, y.shape.columns);
  const bool is_discrete = distribution == Distribution::geometric || distribution == Distribution::bernoulli;
  if (y.format.is_integer() && !is_discrete)
    detail::fail("a continuous distribution needs a floating-point format, and not ", y.format);
  if (distribution == Distribution::geometric && !(first > 0 && first < 1))
    detail::fail("the chance of success is ", first, ", but must lie between 0 and 1");
  if (distribution == Distribution::exponential && stream.has_newer_rules && y.format != f64)
    return draw_fine_exponentials(y, stream, first, execution);
  const bool is_normal = distribution == Distribution::normal || distribution == Distribution::log_normal;
  with_register(y.format, [&]<class Real>(Real) {
    const auto make = [=](const BlockWords& words, Index wanted, Lanes<Real>& lanes) {
      is_normal ? make_normal(words, wanted, lanes) : make_uniform(words, wanted, lanes);
    };
    const auto store = [&](Index at, Index count, Real* x) {
      shape_run(x, count, y.format, distribution, static_cast<Real>(first), static_cast<Real>(second));
      store_run(y, at, count, x);
    };
    fill_spaced<Real>(y, 0, y.shape.columns, stream, execution, make, store);
  });
}

void draw_integers_into(const MutableMatrixView& y, RandomStream& stream, const RandomIntegers& integers,
                        const Execution& execution) {
  using namespace detail::drawing;
  check_stream(stream);
  check_row(y, y.shape.columns);
  if (integers.is_wide) return draw_remainders<std::uint64_t>(y, stream, integers, execution);
  draw_remainders<std::uint32_t>(y, stream, integers, execution);
}

void draw_bernoulli_into(const MutableMatrixView& y, RandomStream& stream, const MatrixView& chances,
                         const Execution& execution) {
  using namespace detail::drawing;
  const Index size = y.shape.columns;
  check_stream(stream);
  check_row(y, size);
  check_row(chances, size);
  if (size == 0) return;
  with_register(y.format, [&]<class Real>(Real) {
    const auto use = [&](Index first, Index count, const float* uniforms) {
      Real x[block_size];
      load_run(chances, first, count, x);
      for (Index j = 0; j < count; ++j) x[j] = uniforms[j] <= x[j] ? 1 : 0;
      store_run(y, first, count, x);
    };
    draw_adjacent(size, detail::divide_up(size, 4), 4, 4, stream, execution, use);
  });
  // The kernel asks for 10 words, though it takes 4.
  skip_steps(stream, 3);
}

void dropout_into(const MutableMatrixView& y, const MutableMatrixView& mask, RandomStream& stream,
                  const MatrixView& x, const Dropout& dropout, const Execution& execution) {
  using namespace detail::drawing;
  const Index size = x.shape.columns;
  check_stream(stream);
  for (const MatrixView& row : {x, MatrixView(y), MatrixView(mask)}) check_row(row, size);
  if (x.format.is_integer() || y.format != x.format || !mask.format.is_integer())
    detail::fail("dropout needs x and y of one floating-point format and a mask of integers, but has ",
                 x.format, ", ", y.format, " and ", mask.format);
  if (dropout.width < 1 || dropout.width > 8 || !std::has_single_bit(static_cast<unsigned>(dropout.width)))
    detail::fail("the width of dropout is ", dropout.width, ", but must be 1, 2, 4 or 8");
  const Index threads = grid_threads(stream, size);
  const Index width = dropout.width;
  const Index stride = stream.has_newer_rules ? width : detail::round_up(width, 4);
  with_register(x.format, [&]<class Real>(Real) {
    const auto use = [&](Index first, Index count, const float* uniforms) {
      const auto keep = static_cast<Real>(dropout.keep);
      const Real scale = 1 / keep;
      Real values[block_size];
      load_run(x, first, count, values);
      for (Index j = 0; j < count; ++j)
        values[j] = kept_value(values[j], static_cast<Real>(uniforms[j] < keep), scale);
      store_run(y, first, count, values);
      detail::write_row(mask, {0, 0, first}, count, [=](Index j) { return Code{uniforms[j] < keep}; });
    };
    if (width > 1) return draw_adjacent(size, threads, width, stride, stream, execution, use);
    const auto make = [](auto&&... given) { make_uniform(given...); };
    draw_spaced<float>(size, stream, execution, make, use);
  });
  // The older kernel reserves as many words whatever the width, though it may take more.
  const Index steps_at_once = stream.has_newer_rules ? detail::divide_up(width, 4) : 1;
  skip_steps(stream, detail::round_up(steps_for<float>(stream, size), steps_at_once));
}

void draw_permutation_into(const MutableMatrixView& y, RandomStream& stream, const Execution& execution) {
  using namespace detail::drawing;
  const Index size = y.shape.columns;
  check_stream(stream);
  check_row(y, size);
  if (size > 1 << 30) detail::fail("a permutation has at most 2^30 elements, and not ", size);
  if (size == 0) return;

  // The keys are of 32 or 64 bits, and run from the least signed value to the last but one.
  const int bits = key_bits(size);
  const Format format = Format::integer(bits <= 32 ? 32 : 64, true);
  const Code sign = format.sign_mask();
  Matrix keys(format, y.shape);
  draw_integers_into(keys.mutable_view(), stream, {static_cast<std::int64_t>(0 - sign), 2 * sign - 1},
                     execution);
  std::vector<std::pair<Code, Index>> order(size);
  detail::read_row(keys, {}, size, [&](Index j, Code key) {
    order[j] = {(key ^ sign) & ((Code{1} << bits) - 1), j};
  });
  std::sort(order.begin(), order.end());

  // The thread at the start of a run of equal keys shuffles it.
  for (Index first = 0, end = 0; first < size; first = end) {
    while (end < size && order[end].first == order[first].first) ++end;
    for (Index last = end - first - 1, drawn = 0; last > 0; --last, ++drawn) {
      const auto words = detail::philox::words_of(stream.seed, stream.offset / 4 + drawn / 4, first);
      std::swap(order[first + last], order[first + words[drawn % 4] % (last + 1)]);
    }
  }
  skip_steps(stream, detail::divide_up(size, 4));
  const detail::FloatEnvironment environment;
  for (Index j = 0; j < size; ++j) store_integer(y, j, order[j].second);
}

}  // namespace tcnum
