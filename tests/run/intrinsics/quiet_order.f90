! Quiet comparisons of a NaN are false and raise no flag, in software arithmetic too.
program quiet_order
  use ieee_arithmetic
  implicit none
  real(16), volatile :: x(3)
  logical :: found(3, 4), raised
  integer :: calls = 0
  x = [1.0_16, 2.0_16, ieee_value(0.0_16, ieee_quiet_nan)]
  call ieee_set_flag(ieee_invalid, .false.)
  found(:, 1) = ieee_quiet_lt(x, 2.0_16)
  found(:, 2) = ieee_quiet_le(x, 2.0_16)
  found(:, 3) = ieee_quiet_gt(2.0_16, x)
  found(:, 4) = ieee_quiet_ge(x, 2.0_16)
  call ieee_get_flag(ieee_invalid, raised)
  print '(3l2)', found, raised
  found(1, 1) = ieee_quiet_lt(next(), 2.0)
  found(2, 1) = ieee_signaling_eq(2.0, next())
  print '(2l2,i2)', found(:2, 1), calls
contains
  real function next()
    calls = calls + 1
    next = calls
  end function
end program
