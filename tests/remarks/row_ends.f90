! Rows that are declared much longer than their part in use end with a vector that overlaps the one before it.
! Tight rows do not. Both must do each iteration once, at every length.
program row_ends
  implicit none
  integer, parameter :: long = 4500, tight = 151, rows = 3
  real(8) :: a(long, rows), b(long, rows), c(tight, rows), x, best, sums(8)
  real :: f(long, rows)
  integer(1) :: bytes(long, rows)
  integer :: picks(long, rows), tally(0:6), n, i, j, at, total, last
  character(8) :: most = '150'
  integer :: longest

  read (most, *) longest
  sums = 0
  do n = 0, longest
    do j = 1, rows
      do i = 1, tight
        a(i, j) = mod(7*i + 3*j + n, 23)
        b(i, j) = mod(5*i + j, 17) - 8
        c(i, j) = a(i, j)
        f(i, j) = mod(i + j, 9)
        bytes(i, j) = int(mod(i, 50), 1)
        picks(i, j) = 1 + mod(11*i + j, 40)
      end do
    end do
    j = 1 + mod(n, rows)
    do i = 1, n   !~ vectorized
      a(i, j) = 2*a(i, j) + b(i, j)
    end do
    sums(1) = sums(1) + weighed(a(:tight, j))
    do i = 1, n   !~ vectorized
      c(i, j) = 2*c(i, j) + i
    end do
    sums(2) = sums(2) + weighed(c(:, j))
    do i = n, 1, -1   !~ vectorized
      if (b(i, j) > 0) f(i, j) = f(i, j) + real(a(picks(i, j), j))
    end do
    sums(3) = sums(3) + weighed(real(f(:tight, j), 8))
    do i = 1, n   !~ vectorized
      bytes(i, j) = bytes(i, j) + 3_1
    end do
    sums(4) = sums(4) + weighed(real(bytes(:tight, j), 8))
    best = -1
    at = 0
    total = 0
    last = 0
    do i = 1, n   !~ vectorized
      total = total + picks(i, j)
      if (b(i, j) < 0) last = i
      if (a(i, j) > best) then
        best = a(i, j)
        at = i
      end if
    end do
    sums(5) = sums(5) + best + 3*at + 5*total + 7*last
    tally = 0
    do i = 1, n   !~ vectorized
      x = anint(100*exp(b(i, j)/8))
      b(i, j) = x
      tally(mod(picks(i, j), 7)) = tally(mod(picks(i, j), 7)) + 1
    end do
    sums(6) = sums(6) + weighed(b(:tight, j))
    sums(7) = sums(7) + weighed(real(tally, 8))
    do i = 1, n   !~ vectorized
      a(i, j) = a(i + 1, j) + i
    end do
    sums(8) = sums(8) + weighed(a(:tight, j))
  end do
  print '(f16.0)', sums
contains
  real(8) function weighed(row)
    real(8), intent(in) :: row(:)
    integer :: k
    weighed = sum([(k*row(k), k = 1, size(row))])
  end function
end program
