! Solves a system with LAPACK's DGESV, and knows nothing of tcnum. Under
!
!   tcnum run --gpu A100 --in s8 --multiword ozaki2-accurate --lapack REFERENCE_LAPACK -- ./solve
!
! every large product is made on an 8-bit integer unit, and the solution is still accurate to double precision.
program solve
  implicit none
  integer, parameter :: n = 1000
  double precision, allocatable :: a(:, :), factors(:, :)
  double precision :: b(n), x(n), backward_error
  integer :: pivots(n), info, seeds(4) = [0, 0, 0, 1]

  allocate (a(n, n))
  call dlarnv(3, seeds, n * n, a)
  call dlarnv(3, seeds, n, b)
  factors = a
  x = b
  call dgesv(n, 1, factors, n, pivots, x, n, info)
  if (info /= 0) error stop 'the matrix is singular'

  backward_error = maxval(abs(b - matmul(a, x))) / (maxval(sum(abs(a), 2)) * maxval(abs(x)) + maxval(abs(b)))
  print '(a, es9.2)', 'backward error:', backward_error
  ! The test by which DSGESV accepts a solution.
  if (.not. backward_error < sqrt(dble(n)) * epsilon(x) / 2) error stop 'the solution is not accurate to f64'
end program
