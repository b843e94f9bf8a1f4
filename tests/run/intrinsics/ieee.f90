! The IEEE modules: classes, arithmetic, flags and modes.
program ieee
  use, intrinsic :: ieee_arithmetic
  use, intrinsic :: ieee_features
  implicit none
  type(ieee_class_type), parameter :: classes(9) = [ieee_quiet_nan, ieee_negative_inf, ieee_negative_normal, &
    ieee_negative_denormal, ieee_negative_zero, ieee_positive_zero, ieee_positive_denormal, ieee_positive_normal, &
    ieee_positive_inf]
  type(ieee_round_type) :: mode
  type(ieee_status_type) :: status
  real(8) :: values(9), up, down
  real(16) :: wide
  logical :: flags(5)
  integer :: i

  do i = 1, 9
    values(i) = ieee_value(1d0, classes(i))
    wide = ieee_value(wide, classes(i))
    if (ieee_class(wide) /= classes(i)) print *, 'wrong class', i
  end do
  print '(9l2)', ieee_class(values) == classes, ieee_is_nan(values), ieee_is_finite(values)
  print '(9l2)', ieee_is_negative(values), ieee_is_normal(values), ieee_unordered(values, 1d0)
  print '(6f7.2)', ieee_copy_sign(2., -1d0), ieee_logb(40d0), ieee_rem(7d0, 4d0), ieee_rint(2.5), ieee_scalb(3., 2), &
    ieee_fma(2., 3., 1.)
  print '(2l2)', ieee_next_after(1., 2d0) == nearest(1., 1.), ieee_support_rounding(ieee_up)

  call ieee_get_status(status)
  call ieee_set_flag(ieee_all, .false.)
  call divide(1d0, 0d0, up)
  call ieee_get_flag(ieee_all, flags)
  print '(5l2)', flags

  call third(ieee_up, up)
  call third(ieee_down, down)
  call ieee_get_rounding_mode(mode)
  print '(2l2)', up == nearest(down, 1d0), mode == ieee_nearest

  call ieee_set_halting_mode(ieee_overflow, .true.)
  call ieee_get_halting_mode(ieee_all, flags)
  if (.not. ieee_support_halting(ieee_overflow)) flags(1) = .true.
  print '(5l2)', flags
  call ieee_set_status(status)
  call ieee_get_halting_mode(ieee_all, flags)
  print '(5l2)', flags
contains
  subroutine divide(a, b, c)
    real(8) :: a, b, c
    logical :: before, after
    call ieee_get_flag(ieee_divide_by_zero, before)
    c = a / b
    call ieee_get_flag(ieee_divide_by_zero, after)
    print '(2l2)', before, after
  end subroutine

  ! The caller gets its own rounding mode back.
  subroutine third(rounding, x)
    use, intrinsic :: ieee_arithmetic
    type(ieee_round_type), intent(in) :: rounding
    real(8) :: x, three
    three = 3
    call ieee_set_rounding_mode(rounding)
    x = 1 / three
  end subroutine
end program
