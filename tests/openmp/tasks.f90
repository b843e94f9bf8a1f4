module chains
  implicit none
  integer :: level = 1
contains
  subroutine churn(n, x)
    integer, intent(in) :: n
    integer :: x, i
    do i = 1, n
      x = mod(x * 31 + i + level, 100003)
    end do
  end subroutine
  subroutine raise(n)
    integer, intent(in) :: n
    integer :: i
    do i = 1, n
      level = mod(level * 7 + i, 1009)
    end do
  end subroutine
end module

program tasks
  use chains
  implicit none
  integer :: n, i, j, k, x, y, t, u(0:401, 0:41, 0:41)
  n = 50000 + command_argument_count()
  x = 1
  y = 2
  call churn(n, x)   !~ parallel sections
  call churn(n, y)   !~ section
  print *, x, y
  call churn(n, x)   !~ none
  call churn(n, x)   !~ none
  print *, x
  call raise(n)      !~ none
  call churn(n, y)   !~ none
  print *, y
  do i = 1, n        !~ parallel sections private(i, t)
    t = x * 3
    x = mod(t + i, 9973)
  end do
  do i = 1, n        !~ section
    t = y * 5
    y = mod(t + i, 9973)
  end do
  print *, x, y
  do i = 1, n        !~ none
    x = mod(x * 3 + i, 9973)
  end do
  do j = 1, n        !~ none
    y = mod(y * 5 + j, 9973)
  end do
  print *, x, y, i

  u = 1
  do k = 1, 40       !~ parallel do ordered(2)
    do j = 40, 1, -1
      do i = 1, 400   !~ depend(sink: k-1, j) depend(sink: k, j+1)
        u(i, j, k) = mod(u(i - 1, j, k) + u(i, j + 1, k) + 2 * u(i, j, k - 1), 1009)
      end do
    end do           !~ ordered depend(source)
  end do
  print *, sum(u)
  do k = 1, 40       !~ none
    do j = 1, 40
      do i = 1, 400
        u(i, j, k) = mod(u(i - 1, j, k) + u(i, j - 1, k) + 2 * u(i, j + 1, k - 1), 1009)
      end do
    end do
  end do
  print *, sum(u)
end program
