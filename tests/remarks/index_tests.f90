! Tests of the index, which most groups of lanes pass or fail together, and the last iterations of light loops.
program index_tests
  implicit none
  integer, parameter :: most = 301
  real(8) :: x(most), y(0:most + 1), pull(most), grid(37, 1003), near
  character(most) :: text, other
  integer :: n, edge, i, j, found, sums(6)

  y = [(mod(7 * i, 23), i = 0, most + 1)]
  sums = 0
  do n = 0, 70
    do edge = -1, n + 2, 1 + n / 20
      x = 0
      do i = 1, n   !~ vectorized
        if (i < edge) then
          x(i) = y(i + 1)
        else
          x(i) = -y(i - 1)
        end if
        if (n - i >= edge) x(i) = x(i) + 2 * y(i)
        if (i > edge / 2 .and. .not. i > edge) x(i) = x(i) + 3 * y(i)
        if (i == edge .or. i == n .or. edge == 3) x(i) = x(i) + y(i + 1)
      end do
      call add(1, sum(x * y(:most - 1)))
      ! The twin tests data too, so its lanes may differ anywhere.
      do i = 1, n   !~ vectorized
        if (i > edge .and. y(i) > 9) x(i) = y(i - 1)
        if (2 * i <= edge) x(i) = x(i) - y(i)
      end do
      call add(2, sum(x * y(:most - 1)))
    end do

    do i = 1, n
      near = 0
      do j = 1, n   !~ vectorized
        if (j == i) cycle
        near = near + aint(99 / sqrt(1 + abs(y(i) - y(j))))
      end do
      pull(i) = near
    end do
    call add(3, sum(pull(:n) * y(:n - 1)))
  end do

  do n = 0, most, 7
    text = repeat('the quick brown fox', 15)
    other = ''
    do i = 1, n   !~ vectorized
      other(i:i) = text(n + 1 - i:n + 1 - i)
    end do
    do i = 1, 45   !~ vectorized
      text(i:i) = other(i + 1:i + 1)
    end do
    found = 0
    do i = 1, n   !~ vectorized
      if (text(i:i) == 'o') found = found + i
    end do
    call add(4, dble(found + sum([(i * iachar(other(i:i)), i = 1, most)])))
    x = unpack(y(1:most), [(i <= n .and. mod(i * i, 7) < 2, i = 1, most)], -1d0)
    call add(5, sum(x * y(:most - 1)))
  end do

  ! Threads get whole groups of jammed columns, and the last one what is left.
  n = size(grid, 2) - command_argument_count()
  grid = reshape([(mod(i, 5), i = 1, size(grid))], shape(grid))
  do j = 1, n   !~ threaded
    do i = 2, size(grid, 1)
      grid(i, j) = grid(i, j) - grid(i - 1, j)
    end do
  end do
  call add(6, sum(grid**2))
  print '(6i10)', sums

contains

  subroutine add(at, value)
    integer, intent(in) :: at
    real(8), intent(in) :: value
    sums(at) = int(modulo(31_8 * sums(at) + nint(value, 8), 100000007_8))
  end subroutine
end program
