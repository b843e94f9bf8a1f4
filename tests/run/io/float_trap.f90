! not on: aarch64, since few Arm processors can trap
! flags: -ffpe-trap=zero,invalid -g
! status: 136
! stderr: float_trap.f90:20
! A guarded division does not trap, however the loop is compiled. An unguarded one does.
program float_trap
  implicit none
  real(8) :: x(100), y(100), scale
  integer :: i
  scale = command_argument_count()
  x = [(mod(i, 4) + scale, i=1, 100)]
  y = 0
  do i = 1, 100
    if (x(i) > 0) y(i) = 6/x(i)
  end do
  do i = 2, 100
    if (x(i) > 5) y(i) = y(i - 1) + 1/scale
  end do
  print '(f6.1)', sum(y)
  print *, 1/scale
end program
