! ranks: 2 3 5
! Independent serial work is dealt to the ranks. The last pair depends on each other, and the pair before it prints.
program macrotasks
  implicit none
  integer, parameter :: n = 60000
  real(8) :: x, y, z, trail(n), field(n)
  integer :: i, round
  !HPF$ DISTRIBUTE field(BLOCK)
  x = 0.3d0
  y = 0.6d0
  z = 1
  field = [(mod(i, 9), i = 1, n)]
  do round = 1, 3
    do i = 1, n
      x = sqrt(x + field(i))/2
    end do
    do i = 1, 2*n
      y = 1/(1 + y*y) + 0.1d0*round
    end do
    trail(1) = z
    do i = 2, n
      trail(i) = sqrt(trail(i - 1) + mod(i, 5))
    end do
    z = x + y + trail(n/2)
    field = field + trail
  end do
  print '(4f14.8)', x, y, z, field(n - 1)
  do i = 1, n
    x = sqrt(x + 1)/3
    if (i == 5) print '(f14.8)', x
  end do
  do i = 1, n
    y = sqrt(y + 2)/3
    if (i == 4) print '(f14.8)', y
  end do
  do i = 1, n
    trail(i) = z
    z = sqrt(z + 3)/3
  end do
  do i = 1, n
    y = sqrt(y + trail(n + 1 - i))/3
  end do
  print '(3f14.8)', x, y, z
end
