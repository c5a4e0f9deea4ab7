/* The C interface. Its ABI is stable: later releases only add functions and status codes.
 *
 * No exception leaves a function. Any number of threads may multiply with one context at once, as long as
 * none of them changes it. */
#ifndef TCNUM_TCNUM_H
#define TCNUM_TCNUM_H

#include <stdint.h>

#include "tcnum/export.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tcnum_status {
  TCNUM_OK = 0,
  TCNUM_INVALID = 1, /* A bad argument, or a missing facility such as a GPU. Nothing was written. */
  TCNUM_OUT_OF_MEMORY = 2,
  TCNUM_FAILED = 3 /* The system refused something else, such as a thread. */
} tcnum_status;

/* Why this thread's latest failing call failed. Valid until its next failure. */
TCNUM_EXPORT const char* tcnum_last_error(void);

/* The notes of this thread's latest call, a line for each: what it assumed, operands that overflowed, and
 * fields that had no effect. Empty if there is nothing. Valid until its next call. */
TCNUM_EXPORT const char* tcnum_last_warning(void);

/* The mantissa bits of this thread's latest product under the scheme cublas-fp64: those that were given, or
 * that its dynamic mode found, or -1 if there is no such count. It is 0 after any other product. If cuBLAS
 * gives up its emulation and multiplies in FP64, tcnum_last_warning() says so. */
TCNUM_EXPORT int tcnum_last_mantissa_bits(void);

/* Such as "0.3.0". */
TCNUM_EXPORT const char* tcnum_version(void);

/* A unit, a schedule and a way of running them. */
typedef struct tcnum_context tcnum_context;

/* Selects a row of the catalog, as the options --gpu, --instruction, --in and --acc of the command do: for
 * instance ("H100", NULL, "bf16", NULL). `in` may be a pair, "e4m3,e5m2". All but `gpu` may be NULL or empty.
 * On failure `*context` is NULL. */
TCNUM_EXPORT tcnum_status tcnum_create(tcnum_context** context, const char* gpu, const char* instruction,
                                       const char* in, const char* acc);

/* Creates a context from the options of `tcnum matmul` for the unit, the schedule and the execution, such as
 * "--baseline fma --in f32" or "--gpu A100 --multiword ozaki2 --threads 1". A value has no spaces. A model
 * file needs <tcnum/full.h>. If no result from a GPU tests the unit or the multiword scheme,
 * tcnum_last_warning() says so. On failure `*context` is NULL. */
TCNUM_EXPORT tcnum_status tcnum_create_from_options(tcnum_context** context, const char* options);

typedef enum tcnum_basis { TCNUM_RECORDED = 0, TCNUM_INFERRED = 1, TCNUM_ASSUMED = 2 } tcnum_basis;

/* Creates a context with the unit and the schedule that the GPU's library gives an M x K by K x N product.
 * `call` holds options of `tcnum predict`, such as "--in bf16 --layout NT --bias", and may be NULL. The
 * schedule has the call's output format. `*basis` says what the answer rests on; if it is assumed,
 * tcnum_last_warning() says why. On failure `*context` is NULL. */
TCNUM_EXPORT tcnum_status tcnum_predict(tcnum_context** context, tcnum_basis* basis, const char* gpu,
                                        int64_t m, int64_t n, int64_t k, const char* call);

/* Takes NULL too. */
TCNUM_EXPORT void tcnum_destroy(tcnum_context* context);

/* These three set a field from text. As several may have to change together, ranges are checked by the next
 * product. */

/* Any field that `tcnum list --json` prints, such as ("alignment_bits", "29"). */
TCNUM_EXPORT tcnum_status tcnum_set_unit(tcnum_context* context, const char* field, const char* value);

/* A schedule's option, such as ("split_k_size", "2048") or ("multiword", "ozaki1"). ("preset", NAME) replaces
 * the whole schedule.
 *
 * For stochastic rounding, each product takes the next seed of a stream, so that a loop draws new numbers.
 * Setting "seed" starts the stream again, and without one no two runs draw alike. */
TCNUM_EXPORT tcnum_status tcnum_set_schedule(tcnum_context* context, const char* field, const char* value);

/* "threads", with 0 for one on each core; "backend": "auto", "reference", "simd" or "cuda"; or "simd_target".
 */
TCNUM_EXPORT tcnum_status tcnum_set_execution(tcnum_context* context, const char* field, const char* value);

/* The values of CBLAS's constants, which may be passed in their place. */
enum {
  TCNUM_ROW_MAJOR = 101,
  TCNUM_COL_MAJOR = 102,
  TCNUM_NO_TRANS = 111,
  TCNUM_TRANS = 112,
  TCNUM_CONJ_TRANS = 113,
  TCNUM_CONJ_NO_TRANS = 114
};

/* C = alpha op(A) op(B) + beta C, with the arguments of cblas_sgemm after the context.
 *
 * Unless the schedule says otherwise, the habits of the GPU's library decide how A and B are rounded to the
 * unit's formats, how often FP8 sums are promoted, and how C enters in the epilogue. With beta = 0, C is not
 * read; with alpha = 0, A and B are not, and as with k = 0, C is only multiplied by beta, in its own
 * precision. C may overlap A or B. */
TCNUM_EXPORT tcnum_status tcnum_sgemm(const tcnum_context* context, int layout, int trans_a, int trans_b,
                                      int m, int n, int k, float alpha, const float* a, int lda,
                                      const float* b, int ldb, float beta, float* c, int ldc);

/* The same over doubles. The unit's finished sum meets alpha, beta and C in f64, unless the schedule gives C
 * to the kernel itself: with the addend chain, an epilogue, or the serial reduction. */
TCNUM_EXPORT tcnum_status tcnum_dgemm(const tcnum_context* context, int layout, int trans_a, int trans_b,
                                      int m, int n, int k, double alpha, const double* a, int lda,
                                      const double* b, int ldb, double beta, double* c, int ldc);

/* A batch of matrices of codes. An element takes 1, 2, 4 or 8 bytes, the fewest that hold its format. */
typedef struct tcnum_matrix {
  void* data;         /* Written only in a result. */
  const char* format; /* Such as "bf16". */
  int64_t batches, rows, columns;
  int64_t batch_stride, row_stride, column_stride; /* In elements. */
} tcnum_matrix;

/* All but `a` and `b` may be NULL. <tcnum/operands.hpp> gives their shapes. */
typedef struct tcnum_operands {
  const tcnum_matrix *a, *b, *c, *a_index, *a_scale, *b_scale, *bias;
} tcnum_operands;

/* The whole of tcnum::matmul, into `d` in its own format. `d` may overlap any operand. */
TCNUM_EXPORT tcnum_status tcnum_matmul(const tcnum_context* context, const tcnum_operands* operands,
                                       const tcnum_matrix* d);

/* The format in which a product on this context is stored, unless its `d` names another. `*format` is valid
 * until this thread's next call of this function. */
TCNUM_EXPORT tcnum_status tcnum_result_format(const tcnum_context* context, const char** format);

/* *d = c + a[0] b[0] + ... + a[k - 1] b[k - 1] as one chain, on codes in the unit's formats. The context's
 * schedule has no part in it, and tcnum_last_warning() says so if there is one. */
TCNUM_EXPORT tcnum_status tcnum_dot(const tcnum_context* context, int64_t k, const uint64_t* a,
                                    const uint64_t* b, uint64_t c, uint64_t* d);

/* Rounds each element of `x` to `format`, and stores it in `y`, whose own format must hold every value of
 * that one. If `format` is NULL, it is that of `y`. `options` may be NULL, or such as
 * "--rounding stochastic --random-bits 4 --seed 7 --overflow saturate --subnormals false"; the default is to
 * nearest even. `y` may overlap `x`. */
TCNUM_EXPORT tcnum_status tcnum_round(const tcnum_matrix* x, const char* format, const char* options,
                                      const tcnum_matrix* y);

/* The precision and range of a floating-point format. */
typedef struct tcnum_limits {
  int64_t precision; /* The bits of a significand, with its leading one. */
  int64_t min_exponent, max_exponent;
  double eps, unit_roundoff;
  double max, smallest_normal, smallest_subnormal;
} tcnum_limits;

TCNUM_EXPORT tcnum_status tcnum_format_limits(const char* format, tcnum_limits* limits);

/* A row of the catalog. */
typedef struct tcnum_instruction {
  const char* architecture;
  const char* gpus; /* Joined by commas. */
  const char* name;
  const char *a_format, *b_format, *acc_format;
  const char* scale_format; /* Empty if the instruction has no block scales. */
  const char* sparsity;     /* "dense", "2:4", "1:2" or "4:8". */
  const char* evidence;     /* "measured", "vectors", "reported", "disputed" or "assumed". */
  int64_t m, n, k;
} tcnum_instruction;

/* The rows of one GPU, or all of them if `gpu` is NULL or empty. They are valid until the program ends. */
TCNUM_EXPORT tcnum_status tcnum_catalog(const char* gpu, const tcnum_instruction** rows, int64_t* count);

/* Forward attention, as <tcnum/attention.hpp> describes it; each batch is a head. `mask`, `options`, `lse`
 * and `basis` may be NULL.
 *
 * `options` are those of `tcnum attention` for the call and the kernel, such as "--kernel flash --causal
 * --batch 4". The kernel is by default the one that PyTorch would run on the context's GPU, and `*basis` says
 * what that rests on, as in tcnum_predict(); a result that varies on the card counts as assumed. It runs on
 * the instruction that it has on that GPU, unless the context names an instruction or an accumulator, or its
 * unit was changed. The context's schedule has no part in it. */
TCNUM_EXPORT tcnum_status tcnum_attention(const tcnum_context* context, const tcnum_matrix* q,
                                          const tcnum_matrix* k, const tcnum_matrix* v,
                                          const tcnum_matrix* mask, const char* options,
                                          const tcnum_matrix* o, const tcnum_matrix* lse, tcnum_basis* basis);

/* Forward convolution on the context's unit and schedule, with the matrices of <tcnum/convolution.hpp>.
 * `bias` may be NULL. `options` give the geometry and the order of k, such as
 * "--image 56x56 --filter 3x3 --padding 1 --channel-tile 64". */
TCNUM_EXPORT tcnum_status tcnum_convolve(const tcnum_context* context, const tcnum_matrix* x,
                                         const tcnum_matrix* w, const tcnum_matrix* bias, const char* options,
                                         const tcnum_matrix* y);

/* All but `x` may be NULL. <tcnum/operations.hpp> gives their shapes. */
typedef struct tcnum_operation_operands {
  const tcnum_matrix *x, *weight, *bias, *mean, *variance;
} tcnum_operation_operands;

/* One of the operations of `tcnum apply`, such as "softmax" or "sfu.ex2", with its options, such as "--eps
 * 1e-6". `options` may be NULL. So may `context`, of which only the number of threads counts. */
TCNUM_EXPORT tcnum_status tcnum_apply(const tcnum_context* context, const char* operation,
                                      const tcnum_operation_operands* operands, const char* options,
                                      const tcnum_matrix* y);

#ifdef __cplusplus
}
#endif

#endif
