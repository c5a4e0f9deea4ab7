! tcnum for Fortran, over the C interface of <tcnum/tcnum.h>. Strings need no terminator.
!
! A subroutine that fails prints why and stops the program, unless it is given `stat`. That is then nonzero, and
! tcnum_error() has the message.
module tcnum
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  implicit none
  private
  public :: tcnum_context, tcnum_create, tcnum_destroy, tcnum_set_schedule, tcnum_gemm, tcnum_matmul, tcnum_round, &
            tcnum_error, tcnum_warning

  ! A unit, a schedule and a way of running them.
  type :: tcnum_context
    type(c_ptr) :: handle = c_null_ptr
  end type

  ! The arguments of SGEMM or DGEMM, after the context.
  interface tcnum_gemm
    module procedure gemm_single, gemm_double
  end interface

  ! As the intrinsic matmul, for two matrices.
  interface tcnum_matmul
    module procedure matmul_single, matmul_double
  end interface

  ! Rounds an array of any rank in place, to a format such as 'bf16', with options such as '--rounding rz'.
  interface tcnum_round
    module procedure round_single, round_double
  end interface

  integer(c_int), parameter :: column_major = 102

  type, bind(c) :: c_matrix
    type(c_ptr) :: data, format
    integer(c_int64_t) :: batches, rows, columns, batch_stride, row_stride, column_stride
  end type

  interface
    integer(c_int) function c_create(context, options) bind(c, name='tcnum_create_from_options')
      import
      type(c_ptr), intent(out) :: context
      character(kind=c_char), intent(in) :: options(*)
    end function

    subroutine c_destroy(context) bind(c, name='tcnum_destroy')
      import
      type(c_ptr), value :: context
    end subroutine

    integer(c_int) function c_set_schedule(context, field, text) bind(c, name='tcnum_set_schedule')
      import
      type(c_ptr), value :: context
      character(kind=c_char), intent(in) :: field(*), text(*)
    end function

    integer(c_int) function c_sgemm(context, layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) &
        bind(c, name='tcnum_sgemm')
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, trans_a, trans_b, m, n, k, lda, ldb, ldc
      real(c_float), value :: alpha, beta
      real(c_float) :: a(*), b(*), c(*)
    end function

    integer(c_int) function c_dgemm(context, layout, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc) &
        bind(c, name='tcnum_dgemm')
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, trans_a, trans_b, m, n, k, lda, ldb, ldc
      real(c_double), value :: alpha, beta
      real(c_double) :: a(*), b(*), c(*)
    end function

    integer(c_int) function c_round(x, format, options, y) bind(c, name='tcnum_round')
      import
      type(c_matrix), intent(in) :: x, y
      character(kind=c_char), intent(in) :: format(*), options(*)
    end function

    type(c_ptr) function c_last_error() bind(c, name='tcnum_last_error')
      import
    end function

    type(c_ptr) function c_last_warning() bind(c, name='tcnum_last_warning')
      import
    end function

    integer(c_size_t) function c_strlen(text) bind(c, name='strlen')
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  ! `options` are those of `tcnum matmul`, such as '--gpu H100 --in tf32'.
  subroutine tcnum_create(context, options, stat)
    type(tcnum_context), intent(out) :: context
    character(*), intent(in) :: options
    integer, intent(out), optional :: stat
    call finish(c_create(context%handle, terminated(options)), stat)
  end subroutine

  subroutine tcnum_destroy(context)
    type(tcnum_context), intent(inout) :: context
    call c_destroy(context%handle)
    context%handle = c_null_ptr
  end subroutine

  ! Such as ('promote_every', '128').
  subroutine tcnum_set_schedule(context, field, text, stat)
    type(tcnum_context), intent(inout) :: context
    character(*), intent(in) :: field, text
    integer, intent(out), optional :: stat
    call finish(c_set_schedule(context%handle, terminated(field), terminated(text)), stat)
  end subroutine

  ! Why this thread's latest failing call failed.
  function tcnum_error() result(text)
    character(:), allocatable :: text
    text = from_c(c_last_error())
  end function

  ! What the latest call may not have been meant to do, or what no GPU has confirmed of a new context.
  function tcnum_warning() result(text)
    character(:), allocatable :: text
    text = from_c(c_last_warning())
  end function

  subroutine gemm_single(context, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, stat)
    type(tcnum_context), intent(in) :: context
    character, intent(in) :: trans_a, trans_b
    integer, intent(in) :: m, n, k, lda, ldb, ldc
    real(c_float), intent(in) :: alpha, beta, a(lda, *), b(ldb, *)
    real(c_float), intent(inout) :: c(ldc, *)
    integer, intent(out), optional :: stat
    call finish(c_sgemm(context%handle, column_major, transposition(trans_a), transposition(trans_b), m, n, k, &
                        alpha, a, lda, b, ldb, beta, c, ldc), stat)
  end subroutine

  function matmul_single(context, a, b) result(d)
    type(tcnum_context), intent(in) :: context
    real(c_float), intent(in) :: a(:, :), b(:, :)
    real(c_float) :: d(size(a, 1), size(b, 2))
    call check_lengths(size(a, 2), size(b, 1))
    call gemm_single(context, 'N', 'N', size(a, 1), size(b, 2), size(a, 2), 1.0_c_float, a, max(1, size(a, 1)), &
                     b, max(1, size(b, 1)), 0.0_c_float, d, max(1, size(a, 1)))
  end function

  subroutine round_single(x, format, options, stat)
    real(c_float), intent(inout), contiguous, target :: x(..)
    character(*), intent(in) :: format
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: stat
    call round_in_place(c_loc(x), size(x, kind=c_int64_t), 'f32', format, options, stat)
  end subroutine

  subroutine gemm_double(context, trans_a, trans_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, stat)
    type(tcnum_context), intent(in) :: context
    character, intent(in) :: trans_a, trans_b
    integer, intent(in) :: m, n, k, lda, ldb, ldc
    real(c_double), intent(in) :: alpha, beta, a(lda, *), b(ldb, *)
    real(c_double), intent(inout) :: c(ldc, *)
    integer, intent(out), optional :: stat
    call finish(c_dgemm(context%handle, column_major, transposition(trans_a), transposition(trans_b), m, n, k, &
                        alpha, a, lda, b, ldb, beta, c, ldc), stat)
  end subroutine

  function matmul_double(context, a, b) result(d)
    type(tcnum_context), intent(in) :: context
    real(c_double), intent(in) :: a(:, :), b(:, :)
    real(c_double) :: d(size(a, 1), size(b, 2))
    call check_lengths(size(a, 2), size(b, 1))
    call gemm_double(context, 'N', 'N', size(a, 1), size(b, 2), size(a, 2), 1.0_c_double, a, max(1, size(a, 1)), &
                     b, max(1, size(b, 1)), 0.0_c_double, d, max(1, size(a, 1)))
  end function

  subroutine round_double(x, format, options, stat)
    real(c_double), intent(inout), contiguous, target :: x(..)
    character(*), intent(in) :: format
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: stat
    call round_in_place(c_loc(x), size(x, kind=c_int64_t), 'f64', format, options, stat)
  end subroutine

  subroutine round_in_place(data, count, own_format, format, options, stat)
    type(c_ptr), intent(in) :: data
    integer(c_int64_t), intent(in) :: count
    character(*), intent(in) :: own_format, format
    character(*), intent(in), optional :: options
    integer, intent(out), optional :: stat
    character(kind=c_char, len=4), target :: name
    character(:), allocatable :: given
    type(c_matrix) :: x
    name = terminated(own_format)
    given = ''
    if (present(options)) given = options
    x = c_matrix(data, c_loc(name), 1, 1, count, 0, 0, 1)
    call finish(c_round(x, terminated(format), terminated(given), x), stat)
  end subroutine

  subroutine check_lengths(columns, rows)
    integer, intent(in) :: columns, rows
    if (columns == rows) return
    write (error_unit, '(a, i0, a, i0, a)') 'tcnum: A has ', columns, ' columns, but B has ', rows, ' rows'
    error stop 2
  end subroutine

  subroutine finish(status, stat)
    integer(c_int), intent(in) :: status
    integer, intent(out), optional :: stat
    if (present(stat)) then
      stat = status
    else if (status /= 0) then
      write (error_unit, '(2a)') 'tcnum: ', tcnum_error()
      error stop 2
    end if
  end subroutine

  ! CBLAS's constant for a letter. Any other letter gives one that is refused.
  integer(c_int) function transposition(letter)
    character, intent(in) :: letter
    transposition = 110 + (index('NnTtCc', letter) + 1) / 2
  end function

  function terminated(text)
    character(*), intent(in) :: text
    character(kind=c_char, len=len_trim(text) + 1) :: terminated
    terminated = trim(text) // c_null_char
  end function

  function from_c(address) result(text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(address, letters, [c_strlen(address)])
    allocate (character(size(letters)) :: text)
    text = transfer(letters, text)
  end function
end module
