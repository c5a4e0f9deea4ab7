/* The part of the C interface that reads files or needs MPFR. It is in libtcnum_full, which also holds all of
 * <tcnum/tcnum.h>, and so is linked in place of libtcnum. The same promises hold. */
#ifndef TCNUM_FULL_H
#define TCNUM_FULL_H

#include "tcnum/tcnum.h"

#ifdef __cplusplus
extern "C" {
#endif

/* tcnum_create_from_options() for the unit in a model file. `options` may be NULL. */
TCNUM_EXPORT tcnum_status tcnum_create_from_model(tcnum_context** context, const char* path,
                                                  const char* options);

/* The exact result of tcnum_matmul() for the operands as they are given, rounded once to nearest even in the
 * format of `d`. The context says only how the operands are read, and gives alpha and beta. If it is NULL,
 * the result is A B + C. */
TCNUM_EXPORT tcnum_status tcnum_exact_product(const tcnum_context* context, const tcnum_operands* operands,
                                              const tcnum_matrix* d);

/* For any product of length k, |d - exact| <= *relative * S + *absolute, where S is the sum of the terms'
 * magnitudes. <tcnum/bound.hpp> gives the conditions. With a probability of 1 this is the worst case, and
 * with a smaller one it is the probabilistic bound. */
TCNUM_EXPORT tcnum_status tcnum_error_bound(const tcnum_context* context, int64_t k, double probability,
                                            double* relative, double* absolute);

/* The bound on |d - exact| at each output of tcnum_matmul(), with no conditions. It is rounded up to the
 * format of `bounds`. */
TCNUM_EXPORT tcnum_status tcnum_error_bounds(const tcnum_context* context, const tcnum_operands* operands,
                                             const tcnum_matrix* bounds);

#ifdef __cplusplus
}
#endif

#endif
