! DGEMM as an H100 computes it in tf32, and with three products of words, beside Fortran's own product.
program gemm
  use tcnum
  implicit none
  integer, parameter :: n = 64
  double precision :: a(n, n), c(n, n)
  type(tcnum_context) :: h100
  integer :: i, j

  a = reshape([((1d0 / (i + j - 1), i = 1, n), j = 1, n)], [n, n])
  call tcnum_create(h100, '--gpu H100 --in tf32')
  call tcnum_gemm(h100, 'N', 'N', n, n, n, 1d0, a, n, a, n, 0d0, c, n)
  print '(a, es9.2)', 'largest relative error in tf32:  ', maxval(abs(c / matmul(a, a) - 1))

  call tcnum_set_schedule(h100, 'multiword', 'triton-tf32x3')
  print '(a, es9.2)', 'largest relative error in 3xTF32:', maxval(abs(tcnum_matmul(h100, a, a) / matmul(a, a) - 1))
  call tcnum_destroy(h100)
end program
