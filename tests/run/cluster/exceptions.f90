! ranks: 2 3
! Only the last rank divides by zero, but all must see the flag.
program exceptions
  use ieee_exceptions
  implicit none
  real :: a(50000)
  logical :: raised
  integer :: i, k
!HPF$ DISTRIBUTE a(BLOCK)
  k = command_argument_count()
  forall (i = 1:size(a)) a(i) = size(a) - i + k
  call ieee_get_flag(ieee_divide_by_zero, raised)
  print '(l1)', raised
  a = 1/a
  call ieee_get_flag(ieee_divide_by_zero, raised)
  if (raised) a(size(a)) = 0
  print '(l1, f6.2)', raised, sum(a)
  call ieee_set_flag(ieee_all, .false.)
end program
