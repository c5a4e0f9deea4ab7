// The rest of level 3, by the steps of the drop-in BLAS.
#include "stand_in/blas/level3.hpp"

#include <map>
#include <mutex>

#include "stand_in/cublas/product.hpp"

namespace tcnum::detail::cublas {
namespace {

using blas::Routine;

/// As the function has them. Its options are numbers, and its factors are pointers.
struct Level3 {
  Routine routine;
  DataType type;
  int side = 0;
  int fill = 0;
  Op op = Op::none;
  int diagonal = 0;
  Index m = 0, n = 0, k = 0;
  const void* alpha = nullptr;
  const void* a = nullptr;
  Index lda = 0;
  const void* b = nullptr;
  Index ldb = 0;
  const void* beta = nullptr;
  void* c = nullptr;
  Index ldc = 0;
};

class Level3Units {
 public:
  /// The unit that the library's gemm has for these operands, unless they are rounded to 16 bits.
  const blas::BlasOptions& for_call(const LibraryCall& call) {
    const Format in = call.in == tf32 ? tf32 : call.out.value();
    const std::lock_guard lock(mutex_);
    const auto known = options_.find(to_string(in));
    if (known != options_.end()) return known->second;
    const Prediction made = stand_in::emulated_gpu().profile.follow(LibraryCall{.in = in}, {});
    const std::string line =
        made.row == nullptr ? concat("--baseline fma --in ", made.unit.model.a)
                            : concat("--gpu ", made.row->architecture, " --instruction ", made.row->name);
    return options_.try_emplace(to_string(in), line).first->second;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, blas::BlasOptions> options_;
};

char letter_of(int option, std::string_view letters) {
  require(option >= 0 && option < std::ssize(letters));
  return letters[option];
}

blas::Call blas_call_of(const Level3& given) {
  const TypeFacts& facts = facts_of(given.type);
  const blas::Call call{.routine = given.routine,
                        .type = "SDCZ"[2 * int{facts.is_complex} + int{facts.format == f64}],
                        .side = letter_of(given.side, "LR"),
                        .uplo = letter_of(given.fill, "LU"),
                        .trans_a = letter_of(static_cast<int>(given.op), "NTC"),
                        .diag = letter_of(given.diagonal, "NU"),
                        .m = given.m,
                        .n = given.n,
                        .k = given.k,
                        .a = given.a,
                        .lda = given.lda,
                        .b = given.b,
                        .ldb = given.ldb,
                        .c = given.c,
                        .ldc = given.ldc};
  require(blas::first_invalid_argument(call) == 0);
  return call;
}

void read_factors(const Level3& given, PointerMode mode, blas::Call& call) {
  const DataType real = call.is_double() ? DataType::r64f : DataType::r32f;
  call.alpha = read_scalar("alpha", given.alpha, call.routine == Routine::herk ? real : given.type, mode);
  if (call.routine != Routine::trmm && call.routine != Routine::trsm)
    call.beta = read_scalar("beta", given.beta,
                            call.is_hermitian() && call.updates_a_triangle() ? real : given.type, mode);
}

void run_level3(const char* symbol, const Handle& handle, const Level3& given) {
  blas::Call call = blas_call_of(given);
  const bool is_update = call.updates_a_triangle();
  const Stored c{call.c, given.type, call.rows(), call.n, call.ldc};
  const Stored a{call.a, given.type, is_update ? call.n : call.depth(), call.depth(), call.lda, given.op};
  const Stored b = is_update ? Stored{call.b, given.type, call.n, call.k, call.ldb, given.op}
                             : Stored{call.b, given.type, call.m, call.n, call.ldb};
  const bool has_b = is_update ? call.is_of_rank_2k() : call.routine != Routine::trsm;
  if (has_b) b.validate();
  if (c.is_empty()) return;
  read_factors(given, handle.pointer_mode, call);
  if (call.alpha != 0.0) a.check_reach("A");
  if (call.alpha != 0.0 && has_b) b.check_reach("B");
  c.check_reach(call.routine == Routine::trsm ? "B" : "C");

  const Arithmetic arithmetic =
      choose_arithmetic({usual_compute(given.type), handle.math_mode}, given.type, given.type, given.type);
  assume_steps_of(symbol);
  if (!arithmetic.request.schedule.empty())
    stand_in::assume(concat(routine_of(symbol), " is taken not to use cuBLAS's emulation"));
  // Unlike the BLAS's, cuBLAS's trmm need not overwrite B.
  if (call.routine == Routine::trmm && call.alpha != 0.0 && call.b != call.c) {
    for (Index j = 0; j < c.columns; ++j)
      std::memmove(c.start(0) + c.bytes_of(j * c.leading), b.start(0) + b.bytes_of(j * b.leading),
                   c.bytes_of(c.rows));
  }
  blas::emulate(call, stand_in::immortal<Level3Units>().for_call(arithmetic.call));
}

Status level3(const char* symbol, Handle* handle, const Level3& given) {
  return serve_work(symbol, [&] { run_level3(symbol, handle_at(handle), given); });
}

}  // namespace

#define TCNUM_SYMMETRIC(Int, width, Letter, type, kind)                                                \
  TCNUM_ENTRY Status cublas##Letter##kind##_v2##width(                                                 \
      Handle* handle, int side, int fill, Int m, Int n, const void* alpha, const void* a, Int lda,     \
      const void* b, Int ldb, const void* beta, void* c, Int ldc) {                                    \
    return level3(                                                                                     \
        __func__, handle,                                                                              \
        {Routine::kind, type, side, fill, Op::none, 0, m, n, 0, alpha, a, lda, b, ldb, beta, c, ldc}); \
  }

#define TCNUM_UPDATES(Int, width, Letter, type, kind)                                                       \
  TCNUM_ENTRY Status cublas##Letter##kind##k_v2##width(Handle* handle, int fill, Op op, Int n, Int k,       \
                                                       const void* alpha, const void* a, Int lda,           \
                                                       const void* beta, void* c, Int ldc) {                \
    return level3(                                                                                          \
        __func__, handle,                                                                                   \
        {Routine::kind##k, type, 0, fill, op, 0, 0, n, k, alpha, a, lda, nullptr, 0, beta, c, ldc});        \
  }                                                                                                         \
  TCNUM_ENTRY Status cublas##Letter##kind##2k_v2##width(                                                    \
      Handle* handle, int fill, Op op, Int n, Int k, const void* alpha, const void* a, Int lda,             \
      const void* b, Int ldb, const void* beta, void* c, Int ldc) {                                         \
    return level3(__func__, handle,                                                                         \
                  {Routine::kind##2k, type, 0, fill, op, 0, 0, n, k, alpha, a, lda, b, ldb, beta, c, ldc}); \
  }

#define TCNUM_LEVEL_3(Int, width, Letter, type)                                                              \
  TCNUM_SYMMETRIC(Int, width, Letter, type, symm)                                                            \
  TCNUM_UPDATES(Int, width, Letter, type, syr)                                                               \
  TCNUM_ENTRY Status cublas##Letter##trmm_v2##width(Handle* handle, int side, int fill, Op op, int diagonal, \
                                                    Int m, Int n, const void* alpha, const void* a, Int lda, \
                                                    const void* b, Int ldb, void* c, Int ldc) {              \
    return level3(                                                                                           \
        __func__, handle,                                                                                    \
        {Routine::trmm, type, side, fill, op, diagonal, m, n, 0, alpha, a, lda, b, ldb, nullptr, c, ldc});   \
  }                                                                                                          \
  TCNUM_ENTRY Status cublas##Letter##trsm_v2##width(Handle* handle, int side, int fill, Op op, int diagonal, \
                                                    Int m, Int n, const void* alpha, const void* a, Int lda, \
                                                    void* b, Int ldb) {                                      \
    return level3(__func__, handle,                                                                          \
                  {Routine::trsm, type, side, fill, op, diagonal, m, n, 0, alpha, a, lda, nullptr, 0,        \
                   nullptr, b, ldb});                                                                        \
  }

#define TCNUM_COMPLEX_LEVEL_3(Int, width, Letter, type) \
  TCNUM_LEVEL_3(Int, width, Letter, type)               \
  TCNUM_SYMMETRIC(Int, width, Letter, type, hemm)       \
  TCNUM_UPDATES(Int, width, Letter, type, her)

TCNUM_BOTH_WIDTHS(TCNUM_LEVEL_3, S, DataType::r32f)
TCNUM_BOTH_WIDTHS(TCNUM_LEVEL_3, D, DataType::r64f)
TCNUM_BOTH_WIDTHS(TCNUM_COMPLEX_LEVEL_3, C, DataType::c32f)
TCNUM_BOTH_WIDTHS(TCNUM_COMPLEX_LEVEL_3, Z, DataType::c64f)

}  // namespace tcnum::detail::cublas
