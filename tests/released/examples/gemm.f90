! DGEMM as an H100 computes it in tf32, beside Fortran's own product.
module tcnum
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int), parameter :: tcnum_ok = 0, tcnum_col_major = 102, tcnum_no_trans = 111, tcnum_trans = 112

  interface
    integer(c_int) function tcnum_create(context, gpu, instruction, in, acc) bind(c)
      import
      type(c_ptr), intent(out) :: context
      character(kind=c_char), intent(in) :: gpu(*), instruction(*), in(*), acc(*)
    end function

    subroutine tcnum_destroy(context) bind(c)
      import
      type(c_ptr), value :: context
    end subroutine

    integer(c_int) function tcnum_dgemm(context, layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, &
                                        beta, c, ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, trans_a, trans_b, m, n, k, lda, ldb, ldc
      real(c_double), value :: alpha, beta
      real(c_double), intent(in) :: a(lda, *), b(ldb, *)
      real(c_double), intent(inout) :: c(ldc, *)
    end function

    type(c_ptr) function tcnum_last_error() bind(c)
      import
    end function

    integer(c_int) function puts(text) bind(c)
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status == tcnum_ok) return
    if (puts(tcnum_last_error()) < 0) print *, 'tcnum failed'
    error stop
  end subroutine
end module

program gemm
  use tcnum
  implicit none
  integer, parameter :: n = 64
  real(c_double) :: a(n, n), c(n, n)
  type(c_ptr) :: h100
  integer :: i, j

  a = reshape([((1d0 / (i + j - 1), i = 1, n), j = 1, n)], [n, n])
  call check(tcnum_create(h100, 'H100' // c_null_char, c_null_char, 'tf32' // c_null_char, c_null_char))
  call check(tcnum_dgemm(h100, tcnum_col_major, tcnum_no_trans, tcnum_no_trans, n, n, n, 1d0, a, n, a, n, 0d0, c, n))
  call tcnum_destroy(h100)
  print '(a, es9.2)', 'largest relative error:', maxval(abs(c / matmul(a, a) - 1))
end program
