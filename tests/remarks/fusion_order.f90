! An assignment between two loops may move behind both, unless the second needs it.
program fusion_order
  implicit none
  integer :: n, i
  integer, allocatable :: x(:), y(:)
  integer :: top, low, twice
  n = 500 + command_argument_count()
  allocate (x(n), y(n))
  y = [(mod(7*i, 31), i = 1, n)]
  print *, y(3)
  top = 0
  do i = 1, n
    x(i) = 3*y(i)
    top = max(top, x(i))
  end do
  twice = 2*top
  low = 1000
  do i = 1, n   !~ fused
    low = min(low, x(i) + i)
  end do
  print *, twice, low
  top = 0
  do i = 1, n
    x(i) = 5*y(i)
    top = max(top, x(i))
  end do
  twice = 2*top
  do i = 1, n   !~ not fused
    low = min(low, x(i) - twice)
  end do
  print *, twice, low
end
