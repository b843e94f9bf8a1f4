! Each kind of reduction and last value, and near twins that need the serial order. All sums here are exact.
module deposit
  implicit none
contains
  subroutine scatter(into, at, amounts)
    real(8), intent(inout) :: into(:)
    integer, intent(in) :: at(:)
    real(8), intent(in) :: amounts(:)
    integer :: i
    do i = 1, size(at)   !~ threaded: sum into
      into(at(i)) = into(at(i)) + amounts(i)
    end do
  end subroutine
end module

program reductions
  use deposit
  implicit none
  integer :: n, i, j, k, total, least, bits, first, final, best, found, small(0:9)
  integer, allocatable :: a(:), bins(:), tops(:)
  integer(2), allocatable :: narrow(:)
  real(8), allocatable :: x(:), cells(:), force(:)
  real(8) :: s, p, most, t
  complex(8) :: z
  logical :: some, every

  n = 300000 + command_argument_count()
  a = [(int(mod(i * 7919_8, 10007_8)), i = 1, n)]
  x = a / 8d0
  print *, n

  s = 0; p = 1; z = 0; most = -1; least = huge(least); bits = 0; some = .false.; every = .true.
  do i = 1, n   !~ threaded: product into p
    s = s - x(i)
    z = z + cmplx(x(i), -2 * x(i), 8)
    if (a(i) == 5) p = p * 2
    most = max(most, x(i))
    if (a(i) + 3 < least) least = a(i) + 3
    bits = ieor(bits, a(i))
    some = some .or. a(i) == 77
    every = every .and. a(i) /= 78
  end do
  print '(5f18.3,2i8,2l2)', s, z, p, most, least, bits, some, every
  do i = 1, n   !~ serial: s carries
    s = x(i) - s
  end do
  total = 0
  do i = 1, n   !~ serial: total carries
    total = total + mod(a(i), 3)
    if (total > 1000) total = total / 2
  end do
  print '(f18.3,i8)', s, total

  most = -1
  do i = 1, n   !~ threaded: search for the extreme
    if (x(i) > most) then
      most = x(i)
      first = i
    end if
  end do
  least = huge(least)
  do i = 1, n   !~ threaded: search for the extreme
    if (a(i) <= least) then
      least = a(i)
      final = i
    end if
  end do
  best = 1
  do i = 2, n   !~ threaded: search for the extreme
    if (abs(x(i) - 9) < abs(x(best) - 9)) best = i
  end do
  print *, first, final, best, maxloc(a), minloc(x, back=.true.)
  most = -1
  found = 0
  do i = 1, n   !~ serial: carries
    if (x(i) > most) then
      most = x(i)
      found = found + 1
    end if
  end do
  print *, found

  found = -1
  k = -2
  do i = 1, n   !~ threaded: last value of found
    t = x(i) * 2
    if (a(i) == 123) found = i
    if (a(i) < 0) k = i
    x(i) = t / 2
  end do
  print '(f12.3,2i8)', t, found, k

  small = 0
  allocate (bins(0:n / 30 + 6), tops(0:n / 30 + 6), narrow(-5:n / 1000))
  bins = 0; tops = -1; narrow = 1
  do i = 1, n   !~ threaded: maximum into tops
    small(mod(a(i), 10)) = small(mod(a(i), 10)) + 1
    bins(a(i)) = bins(a(i)) + i / 1000
    tops(a(i) / 2) = max(tops(a(i) / 2), i)
    narrow(a(i) / 40 - 5) = narrow(a(i) / 40 - 5) - 1_2
  end do
  print *, small(0), small(9), sum(bins), bins(17), sum(tops / 100), sum(int(narrow)), narrow(-5)
  do i = 1, n   !~ not threaded: bins
    bins(a(i)) = bins(a(i)) + 1
    a(i) = mod(a(i) + bins(0), 10007)
  end do
  print *, sum(bins), sum(a / 10)

  ! Updates that move up, move down, and fall all over an array too large to copy.
  allocate (cells(4 * n))
  cells = -0d0
  call scatter(cells, [(1 + i / 4 + mod(i, 9), i = 1, n)], x)
  call scatter(cells, [(n - i / 4 + mod(i, 9), i = 1, n)], x)
  call scatter(cells, 1 + 119 * a, x)
  call scatter(cells(4 * n:1:-3), 1 + a, x)
  print '(3f18.3,i10)', sum(cells), cells(100), cells(n - 100), count(sign(1d0, cells) < 0)

  allocate (force(n / 200))
  force = 0
  do i = 1, size(force)   !~ threaded: sum into force
    do j = i + 1, size(force) + 50
      if (j <= size(force)) then
        force(i) = force(i) + x(j)
        force(j) = force(j) - x(i)
      end if
    end do
  end do
  print '(3f18.3)', sum(abs(force)), force(1), force(size(force))
end program
