/* The one MEX function behind the .m files, for Octave and MATLAB. Its first argument names the job:
 *
 *   [D, bits] = tcnum_mex('matmul' or 'exact', options, model, A, B, C, a_index, a_scale, b_scale, bias)
 *   Y = tcnum_mex('round', options, format, X)
 *   rows = tcnum_mex('catalog', gpu)
 *
 * An operand that is left out is the empty cell array. Results are doubles, which hold every value exactly.
 */
#include <mex.h>
#include <stdio.h>
#include <string.h>
#include <tcnum/full.h>

enum { operand_count = 7, first_operand = 3 };

/* An error leaves by a long jump, so the context is kept where the next call can free it. */
static tcnum_context* context;

static void release(void) {
  tcnum_destroy(context);
  context = NULL;
}

static void check(tcnum_status status) {
  if (status != TCNUM_OK) mexErrMsgIdAndTxt("tcnum:invalid", "%s", tcnum_last_error());
}

static void warn_of_options(void) {
  if (*tcnum_last_warning() != '\0') mexWarnMsgIdAndTxt("tcnum:option", "%s", tcnum_last_warning());
}

/* A loop on one unit hears it only once. */
static void warn_of_evidence(void) {
  static char latest[512];
  const char* text = tcnum_last_warning();
  if (*text == '\0' || strncmp(text, latest, sizeof latest - 1) == 0) return;
  snprintf(latest, sizeof latest, "%s", text);
  mexWarnMsgIdAndTxt("tcnum:evidence", "%s", text);
}

static const char* text_of(const mxArray* array, const char* name) {
  if (!mxIsChar(array)) mexErrMsgIdAndTxt("tcnum:invalid", "%s must be text", name);
  return mxArrayToString(array);
}

static const char* format_of(const mxArray* array) {
  switch (mxGetClassID(array)) {
    case mxDOUBLE_CLASS: return "f64";
    case mxSINGLE_CLASS: return "f32";
    case mxINT8_CLASS: return "s8";
    case mxINT16_CLASS: return "s16";
    case mxINT32_CLASS: return "s32";
    case mxINT64_CLASS: return "s64";
    case mxLOGICAL_CLASS:
    case mxUINT8_CLASS: return "u8";
    case mxUINT16_CLASS: return "u16";
    case mxUINT32_CLASS: return "u32";
    case mxUINT64_CLASS: return "u64";
    default: return NULL;
  }
}

/* An array's pages are a batch. */
static tcnum_matrix matrix_of(const mxArray* array, const char* name) {
  if (format_of(array) == NULL || mxIsComplex(array) || mxIsSparse(array))
    mexErrMsgIdAndTxt("tcnum:invalid", "%s must be a full array of real numbers", name);
  const mwSize* sizes = mxGetDimensions(array);
  const int64_t rows = (int64_t)sizes[0];
  const int64_t columns = (int64_t)sizes[1];
  int64_t pages = 1;
  for (mwSize axis = 2; axis < mxGetNumberOfDimensions(array); ++axis) pages *= (int64_t)sizes[axis];
  return (tcnum_matrix){mxGetData(array), format_of(array), pages, rows, columns, rows * columns, 1, rows};
}

static mxArray* multiply(int is_exact, const mxArray* inputs[]) {
  static const char* const names[operand_count] = {"A", "B", "C", "a_index", "a_scale", "b_scale", "bias"};
  tcnum_matrix matrices[operand_count];
  const tcnum_matrix* given[operand_count] = {NULL};
  int64_t pages = 1;
  for (int n = 0; n < operand_count; ++n) {
    const mxArray* array = inputs[first_operand + n];
    if (n >= 2 && mxIsCell(array) && mxIsEmpty(array)) continue;
    if (mxGetNumberOfDimensions(array) > 3)
      mexErrMsgIdAndTxt("tcnum:invalid", "%s has more than three dimensions", names[n]);
    matrices[n] = matrix_of(array, names[n]);
    given[n] = &matrices[n];
    if (matrices[n].batches != 1) pages = matrices[n].batches;
  }
  const tcnum_operands operands = {given[0], given[1], given[2], given[3], given[4], given[5], given[6]};

  const char* options = text_of(inputs[1], "the options");
  const char* model = text_of(inputs[2], "model");
  check(*model != '\0' ? tcnum_create_from_model(&context, model, options)
                       : tcnum_create_from_options(&context, options));
  if (!is_exact) warn_of_evidence();

  const mwSize sizes[] = {(mwSize)matrices[0].rows, (mwSize)matrices[1].columns, (mwSize)pages};
  mxArray* result = mxCreateNumericArray(3, sizes, mxDOUBLE_CLASS, mxREAL);
  const tcnum_matrix doubles = matrix_of(result, "D");
  /* The codes fit in the doubles' memory, and are then widened in place. */
  tcnum_matrix codes = doubles;
  check(tcnum_result_format(context, &codes.format));
  check((is_exact ? tcnum_exact_product : tcnum_matmul)(context, &operands, &codes));
  warn_of_options();
  check(tcnum_round(&codes, NULL, NULL, &doubles));
  return result;
}

static mxArray* round_array(const mxArray* inputs[]) {
  const tcnum_matrix x = matrix_of(inputs[3], "X");
  mxArray* result = mxCreateNumericArray(mxGetNumberOfDimensions(inputs[3]), mxGetDimensions(inputs[3]),
                                         mxDOUBLE_CLASS, mxREAL);
  const tcnum_matrix y = matrix_of(result, "Y");
  check(tcnum_round(&x, text_of(inputs[2], "the format"), text_of(inputs[1], "the options"), &y));
  warn_of_options();
  return result;
}

static mxArray* list_limits(const char* format) {
  const char* fields[] = {"precision",     "min_exponent", "max_exponent",    "eps",
                          "unit_roundoff", "max",          "smallest_normal", "smallest_subnormal"};
  enum { count = sizeof fields / sizeof *fields };
  tcnum_limits limits;
  check(tcnum_format_limits(format, &limits));
  const double values[count] = {(double)limits.precision,    (double)limits.min_exponent,
                                (double)limits.max_exponent, limits.eps,
                                limits.unit_roundoff,        limits.max,
                                limits.smallest_normal,      limits.smallest_subnormal};
  mxArray* result = mxCreateStructMatrix(1, 1, count, fields);
  for (int field = 0; field < count; ++field)
    mxSetFieldByNumber(result, 0, field, mxCreateDoubleScalar(values[field]));
  return result;
}

static mxArray* list_catalog(const char* gpu) {
  const char* fields[] = {"architecture", "gpus",     "name",     "a_format", "b_format", "acc_format",
                          "scale_format", "sparsity", "evidence", "m",        "n",        "k"};
  enum { text_count = 9, size_count = 3 };
  const tcnum_instruction* rows = NULL;
  int64_t count = 0;
  check(tcnum_catalog(gpu, &rows, &count));
  mxArray* result = mxCreateStructMatrix((mwSize)count, 1, text_count + size_count, fields);
  for (int64_t n = 0; n < count; ++n) {
    const tcnum_instruction* row = rows + n;
    const char* texts[text_count] = {row->architecture, row->gpus,     row->name,
                                     row->a_format,     row->b_format, row->acc_format,
                                     row->scale_format, row->sparsity, row->evidence};
    const int64_t sizes[size_count] = {row->m, row->n, row->k};
    for (int field = 0; field < text_count + size_count; ++field) {
      mxSetFieldByNumber(result, (mwIndex)n, field,
                         field < text_count ? mxCreateString(texts[field])
                                            : mxCreateDoubleScalar((double)sizes[field - text_count]));
    }
  }
  return result;
}

void mexFunction(int output_count, mxArray* outputs[], int input_count, const mxArray* inputs[]) {
  mexAtExit(release);
  release();
  const char* job = input_count > 0 && output_count <= 2 ? text_of(inputs[0], "the job") : "";
  const int is_exact = strcmp(job, "exact") == 0;
  if ((is_exact || strcmp(job, "matmul") == 0) && input_count == first_operand + operand_count) {
    outputs[0] = multiply(is_exact, inputs);
    if (output_count > 1) outputs[1] = mxCreateDoubleScalar(tcnum_last_mantissa_bits());
  } else if (strcmp(job, "round") == 0 && input_count == 4) {
    outputs[0] = round_array(inputs);
  } else if (strcmp(job, "limits") == 0 && input_count == 2) {
    outputs[0] = list_limits(text_of(inputs[1], "the format"));
  } else if (strcmp(job, "catalog") == 0 && input_count == 2) {
    outputs[0] = list_catalog(text_of(inputs[1], "the GPU"));
  } else {
    mexErrMsgIdAndTxt("tcnum:invalid",
                      "call tcnum_matmul, tcnum_exact, tcnum_round, tcnum_limits or tcnum_catalog instead");
  }
}
