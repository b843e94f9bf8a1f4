! Styles that hide a plain loop, each beside a twin that only looks alike.
module saved
  implicit none
contains
  subroutine eliminate(n, a, r, total)
    integer, intent(in) :: n
    real(8), intent(in) :: a(n, n)
    real(8), intent(inout) :: r(n, n), total
    real(8) :: factor, last
    integer :: i, j
    save
    data last /0d0/
    total = total + last
    do j = 2, n   !~ threaded: wavefront
      do i = 1, n
        factor = 1 / (2 + a(i, j))
        r(i, j) = r(i, j) - factor * r(i, j - 1)
      end do
    end do
    do i = 1, n   !~ vectorized
      last = r(i, n)
      r(i, 1) = last / 2
    end do
  end subroutine
end module

program styles
  use saved
  implicit none
  real(8), allocatable :: a(:, :), r(:, :), row(:), kept(:), flux(:), tally(:)
  complex(8), allocatable :: z(:), w(:)
  integer, allocatable :: cost(:, :), east(:)
  complex(8) :: d
  real(8) :: total
  integer(8) :: state
  integer :: n, i, j, k, step, di, dj

  n = 403 + command_argument_count()
  allocate (a(n, n), r(n, n), row(n), kept(n), flux(0:n), z(n), w(n), cost(0:n + 1, 0:n + 1), tally(n / 10))
  do j = 1, n
    a(:, j) = [(mod(i + 3 * j, 7) / 8d0, i = 1, n)]
    z(j) = cmplx(mod(j, 5), mod(j, 3), 8)
  end do
  r = 1
  total = 0
  do step = 1, 3
    call eliminate(n, a, r, total)
    print '(2f14.6)', total, sum(r)
  end do

  do k = 1, 3
    row = a(k, :)   !~ fused: row stays in registers
    a(k, :) = a(2 * k, :)
    a(2 * k, :) = row
  end do
  kept = a(1, :)
  a(1, :) = a(9, :)
  a(9, :) = kept
  print '(2f14.6)', kept(n - 1), sum(a(1:9:2, :)**2)

  w = 0
  do i = 1, n   !~ threaded: sum into w
    do j = i + 1, n
      d = (z(i) - z(j)) * a(j, i)
      w(i) = w(i) + d
      w(j) = w(j) - 2 * d
    end do
  end do
  do i = 1, n   !~ serial
    do j = i + 1, n
      w(j) = w(j) * (0d0, 1d0) + z(i)
    end do
  end do
  print '(2f16.4)', sum(w)

  cost = 100000
  cost(n / 3, n / 2) = 0
  do k = 0, 4
    di = merge(2, 1 - 2 * mod(k, 2), k == 4)
    dj = merge(1, -1, k < 2)
    do j = merge(1, n, dj > 0), merge(n, 1, dj > 0), dj   !~ threaded: wavefront
      do i = merge(1, n, di > 0), merge(n, 1, di > 0), di
        cost(i, j) = min(cost(i, j), 1 + mod(i * j + k, 5) + min(cost(i - 1, j), cost(i + 1, j), cost(i, j - dj)))
      end do
    end do
  end do
  print *, sum(int(cost, 8))

  do step = 1, 4
    do j = 2, n - 1   !~ tiled
      flux(0) = 0
      flux(n) = 0
      do i = 1, n - 1
        flux(i) = 0.2d0 * (a(i + 1, j) - a(i, j))
      end do
      r(:, j) = flux(1:n) - flux(0:n - 1) + 0.1d0 * (a(:, j - 1) + a(:, j + 1))
    end do
    a(:, 2:n - 1) = 0.8d0 * a(:, 2:n - 1) + r(:, 2:n - 1)
  end do
  print '(f14.4)', sum(a**2)

  ! A table of neighbours with breaks in it, and a branch that never changes beside one that does.
  east = [(1 + mod(i + i / 97, n), i = 1, n)]
  do step = 1, 2
    total = step - 1.5d0
    do j = 1, n
      do i = 1, n   !~ vectorized
        k = east(i)
        if (step == 1) then
          r(i, j) = a(k, j) - a(east(i), n + 1 - j) / 2
        else
          r(i, j) = r(i, j) + a(k, j) * total
        end if
        if (k > 200) r(i, j) = r(i, j) + 1
      end do
    end do
    print '(2f14.4)', sum(r**2), r(96, 3)
  end do

  ! Rows of a sparse matrix take along a loop that uses their results, but not one that changes their operand.
  total = 0
  do i = 1, n
    r(i, 1) = 0
    do k = 1, mod(east(i), 9)
      r(i, 1) = r(i, 1) + kept(east(k + i / 2))
    end do
  end do
  do i = 1, n   !~ fused
    total = total + r(i, 1) * kept(i)
  end do
  do i = 1, n   !~ not fused
    kept(i) = r(i, 1)
  end do
  print '(2f14.4)', total, sum(kept)

  tally = 0
  do i = 1, 20 * n   !~ threaded, vectorized: sum into tally
    state = i
    do
      state = iand(ieor(state * 25214903, ishft(state, -9)) + 11, 2_8**36 - 1)
      k = 1 + int(real(state, 8) / 2_8**36 * (n / 10))
      tally(k) = tally(k) + anint(8 * exp(-real(state, 8) / 2_8**36))
      if (k < 5) exit
    end do
  end do
  print '(2f14.1)', sum(tally), tally(7)
end program
