! A grid whose points hold an array. That subscript follows those of the grid, but chooses a part of one point.
program main
  call sweep
end program

subroutine sweep
  implicit none
  type cell
    real(8) :: v(3)
  end type
  type(cell), allocatable :: p(:, :), q(:, :)
  integer :: i, j, k, step
  real(8) :: total
  allocate (p(60, 50), q(60, 50))
  do concurrent (k = 1:3, i = 1:60, j = 1:50)
    p(i, j)%v(k) = i + 3 * j * k; q(i, j)%v(k) = 0
  end do
  do step = 1, 9
    do concurrent (k = 1:3, i = 2:59, j = 2:49)
      q(i, j)%v(k) = p(i - 1, j)%v(k) - p(i, j + 1)%v(4 - k)
    end do
    do concurrent (k = 1:3, i = 2:59, j = 2:49)
      p(i, j)%v(k) = q(i + 1, j)%v(k) + q(i, j - 1)%v(1)
    end do
  end do
  total = 0
  do j = 1, 50
    do i = 1, 60
      total = total + p(i, j)%v(1) + 2 * p(i, j)%v(2) + i * p(i, j)%v(3)
    end do
  end do
  print '(i0)', nint(total)
end subroutine
