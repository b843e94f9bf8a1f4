! Lanes whose elements lie far apart, at counts that take scalar code, whole groups and masked ones.
program far_lanes
  implicit none
  type point
    real(8) :: x, spare(7), y
  end type
  type(point) :: p(40)
  integer :: a(40,40), n, i, j

  do n = command_argument_count(), 39, 3
    p%x = [(0.1d0 * i, i = 1, 40)]
    p%y = 1
    a = reshape([(mod(7 * i, 31), i = 1, size(a))], shape(a))
    do i = 1, n
      p(i)%y = p(i)%y + exp(p(i)%x)
    end do
    call scan_columns(a, 40 + command_argument_count(), n)
    print '(f0.6,1x,i0)', sum(p%y), sum([((a(i,j) * (i + j), i = 1, 40), j = 1, 40)])
  end do
contains
  subroutine scan_columns(a, rows, columns)
    integer :: rows, columns, a(rows,*), i, j
    real(8) :: level
    do j = 1, columns
      level = 1
      do i = 1, rows
        level = sqrt(level + a(i,j)) / (1 + level)
        a(i,j) = int(1000 * level)
      end do
    end do
  end subroutine
end program
