! Loops that a careless compiler would thread. Each is long enough for the team.
module state
  implicit none
  integer, parameter :: dp = kind(1d0), i8 = selected_int_kind(18)
contains
  integer(i8) function digest(a)
    integer, intent(in) :: a(:)
    integer :: i
    digest = 0
    do i = 1, size(a)
      digest = mod(digest * 31 + a(i), 1000000007_i8)
    end do
  end function

  subroutine shift(a, n, distance)
    integer, intent(in) :: n, distance
    integer :: a(-n:3*n), i
    do i = 1, n
      a(i + distance) = mod(a(i) * 3 + 1, 1009)
    end do
  end subroutine

  integer function ticket()
    integer, save :: last = 0
    last = mod(last * 5 + 3, 10007)
    ticket = last
  end function

  recursive integer function counted(depth) result(calls)
    integer, intent(in) :: depth
    integer :: total = 0
    total = total + 1
    calls = total
    if (depth > 0) calls = counted(depth - 1)
  end function

  subroutine guarded(n, divisors, quotients, extra)
    integer, intent(in) :: n, divisors(n)
    integer, intent(out) :: quotients(n)
    integer, intent(in), optional :: extra(:)
    integer :: i
    do i = 1, n
      quotients(i) = 0
      if (divisors(i) /= 0) quotients(i) = 1000 / divisors(i)
      if (present(extra)) quotients(i) = quotients(i) + extra(i)
    end do
  end subroutine

  ! The second call reads more of the work array than it writes.
  subroutine leftovers(a, n, written, used)
    integer, intent(in) :: n, written, used
    integer :: a(n), i, k
    integer, save :: work(64)
    do i = 1, n
      do k = 1, written
        work(k) = a(i) + k
      end do
      do k = 1, used
        a(i) = mod(a(i) + work(k), 1013)
      end do
    end do
  end subroutine
end module

program only_look_parallel
  use state
  implicit none
  integer, allocatable :: a(:), b(:), where(:), wide(:), moved(:), work(:)
  integer, parameter :: distances(7) = [0, 1, -1, 7, 50000, -99999, 100000]
  integer :: n, i, j, k, held, top
  integer(i8) :: total, long
  real(dp) :: s, c, y, t
  real(dp), allocatable :: x(:)

  n = 100000 + command_argument_count()
  allocate (a(n), b(n), where(n), wide(-n:3*n), x(n))
  do k = 1, size(distances)
    wide = [(mod(i + n, 97), i = -n, 3 * n)]
    call shift(wide, n, distances(k))
    print *, 'distance', distances(k), digest(wide)
  end do

  a = [(mod(i * 7, 1001), i = 1, n)]
  held = -1
  do i = 1, n
    if (a(i) < 20) held = i
    b(i) = held
  end do
  print *, 'conditional scalar', held, digest(b)

  ! The indices are distinct for long enough to earn an inspector's trust, and then two agree.
  where = [(n + 1 - i, i = 1, n)]
  total = 0
  do k = 1, 90
    if (k == 70) where(n - 3) = where(2)
    if (k == 80) where = 1 + mod(where, 1000)
    do i = 1, n
      b(where(i)) = mod(b(where(i)) * 3 + i, 1021)
    end do
    total = total + b(n - 1) + b(5)
  end do
  print *, 'duplicate indices', total, digest(b)

  x = 2.0_dp**(-55)
  s = 1
  c = 0
  do i = 1, n
    y = x(i) - c
    t = s + y
    c = (t - s) - y
    s = t
  end do
  print *, 'compensated sum', nint((s - 1) * 2.0_dp**52)

  call guarded(n, mod(a, 3), b)
  print *, 'guarded division', digest(b)
  where = merge(2000000000, a + 1, mod(a, 5) == 0)
  do i = 1, n
    b(i) = 0
    if (where(i) <= n) b(i) = a(where(i))
  end do
  print *, 'guarded load', digest(b)

  do i = 3, n, 7
    b(i) = i
  end do
  do j = n, 1, -3
    b(j) = b(j) + 1
  end do
  do k = n, 5
    b(k) = 0
  end do
  print *, 'DO variables', i, j, k

  top = huge(top) - 1 - command_argument_count()
  total = 0
  do i = top - n + 1, top
    b(i - (top - n)) = mod(i, 1000)
    total = total + i
  end do
  print *, 'near HUGE', i, total, digest(b)
  total = 0
  do i = -top, top - 10000, 10000
    total = total + abs(i / 3)
  end do
  do long = huge(long) - n, huge(long) - 1
    total = total + mod(long, 13_i8)
  end do
  print *, 'whole range', i, long, total

  do i = 1, n
    a(i) = ticket()
  end do
  do i = 1, 5000
    b(i) = counted(mod(i, 4))
  end do
  print *, 'saved state', digest(a), digest(b)

  call leftovers(a, n, 40, 30)
  call leftovers(a, n, 20, 40)
  print *, 'leftovers', digest(a)

  allocate (work(50))
  do i = 1, n
    work(1:1 + mod(i, 50)) = i
    b(i) = work(1 + mod(i, 50))
  end do
  call move_alloc(work, moved)
  print *, 'moved work array', digest(moved), digest(b)
end program
