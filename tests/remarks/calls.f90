! Loops whose callees stay calls, since they recurse or are given two parts of one array.
module callees
  implicit none
  integer :: planes(50, 4000), visits
contains
  recursive subroutine reverse(v)
    integer, intent(inout) :: v(:)
    integer :: held
    if (size(v) < 2) return
    held = v(1)
    v(1) = v(size(v)) + 1
    v(size(v)) = held
    call reverse(v(2:size(v) - 1))
  end subroutine

  recursive integer function paths(n, taken) result(count)
    integer, intent(in) :: n
    integer, intent(inout) :: taken(12)
    integer :: k
    count = merge(1, 0, n == 0)
    do k = 1, merge(5, 0, n > 0)
      if (taken(k) /= 0) cycle
      taken(k) = 1
      count = count + paths(n - 1, taken)
      taken(k) = 0
    end do
  end function

  recursive subroutine visit(n)
    integer, intent(in) :: n
    visits = mod(visits * 3 + n, 1009)
    if (n > 0) call visit(n - 1)
  end subroutine

  subroutine blend(n, from, to, work)
    integer :: n, from(n), to(n), work(n), i
    do i = 1, n
      work(i) = from(i) + to(i)
    end do
    do i = 1, n
      to(i) = mod(work(n + 1 - i) + from(i), 113)
    end do
  end subroutine
end module

program calls
  use callees
  implicit none
  integer :: m, n, i, j, taken(12)
  integer, allocatable :: a(:, :), work(:), found(:)

  m = 50 + command_argument_count()
  n = 80 * m
  a = reshape([(mod(i * 7, 53), i = 1, m * n)], [m, n])
  allocate (work(m), found(n))

  do j = 1, n   !~ threaded
    call reverse(a(:, j))
  end do
  do i = 1, m   !~ threaded
    call reverse(a(i, :))
  end do
  do j = 1, n   !~ threaded: private work
    work(:) = a(:, j)
    call reverse(work)
    a(1, j) = work(2)
  end do
  print *, sum(a), sum(a(1, :)), sum(work)
  do i = 1, m - 1   !~ not threaded: a
    call reverse(a(i:i + 1, 7))
  end do
  print *, sum(a(:, 7) * [(i, i = 1, m)])

  do j = 1, n   !~ threaded: private taken
    taken = 0
    taken(1 + mod(j, 7)) = 1
    found(j) = paths(3, taken)
  end do
  print *, sum(found)
  do j = 1, n   !~ not threaded: taken
    taken(1 + mod(j, 7)) = mod(j, 2)
    found(j) = paths(3, taken)
  end do
  print *, sum(found)
  visits = 0
  do j = 1, n   !~ not threaded: visits
    call visit(mod(j, 9))
  end do
  print *, visits

  planes = a
  do j = 1, n - 1, 2   !~ threaded: private work
    call blend(m, planes(1, j), planes(1, j + 1), work)
  end do
  do j = 1, n - 1   !~ not threaded: from(i)
    call blend(m, planes(1, j), planes(1, j + 1), work)
  end do
  print *, sum(planes), sum(work)
end program
