/* cblas_sgemm's call, with a context in front, on two GPUs that disagree. */
#include <stdio.h>
#include <tcnum/tcnum.h>

static tcnum_status print_product(const char* gpu) {
  const float a[] = {1, 0x1p-12F, 0x1p-12F, 0x1p-12F, 0x1p-12F};
  const float b[] = {1, 0x1p-13F, 0x1p-13F, 0x1p-13F, 0x1p-13F};
  float c = 0;
  tcnum_context* context = NULL;
  tcnum_status status = tcnum_create(&context, gpu, NULL, "f16", NULL);
  if (status == TCNUM_OK) {
    status = tcnum_sgemm(context, TCNUM_ROW_MAJOR, TCNUM_NO_TRANS, TCNUM_NO_TRANS, 1, 1, 5, 1, a, 5, b, 1, 0,
                         &c, 1);
  }
  if (status == TCNUM_OK) printf("%s: %a\n", gpu, c);
  tcnum_destroy(context);
  return status;
}

int main(void) {
  if (print_product("A100") == TCNUM_OK && print_product("H100") == TCNUM_OK) return 0;
  fprintf(stderr, "%s\n", tcnum_last_error());
  return 1;
}
