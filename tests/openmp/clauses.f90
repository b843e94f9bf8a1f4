! Each loop that earns a directive has a near twin that must get none.
module state
  implicit none
  integer, parameter :: n = 400
  real(8) :: scratch(n), shared_work(n), table(n, n)
  integer :: calls = 0
contains
  subroutine fill(j, w)
    integer, intent(in) :: j
    real(8), intent(out) :: w(n)
    integer :: i
    do i = 1, n
      w(i) = mod(i * j, 17)
    end do
  end subroutine
  subroutine fill_shared(j)
    integer, intent(in) :: j
    call fill(j, shared_work)
  end subroutine
  subroutine set(x, j)
    real(8) :: x
    integer :: j
    x = j
  end subroutine
  subroutine set_if_odd(x, j)
    real(8) :: x
    integer :: j
    if (mod(j, 2) == 1) x = j
  end subroutine
  real(8) function counted(j)
    integer :: j
    calls = calls + 1
    counted = j
  end function
  real(8) function remembering(j)
    integer :: j
    real(8), save :: last
    last = j
    remembering = last + 1
  end function
  pure subroutine clear(a)
    real(8), intent(out) :: a(n, n)
    integer :: j
    do j = 1, n   !~ none
      a(:, j) = 0
    end do
  end subroutine
  subroutine shift(a, m, by)
    integer :: m, by, i
    real(8) :: a(*)
    do i = 1, m   !~ parallel do if(
      a(i) = a(i + by) + 1
    end do
  end subroutine
  subroutine smooth(a, w, m)
    integer :: m, i, j
    real(8) :: a(n, n), w(m)
    do j = 1, n   !~ firstprivate(w) lastprivate(w)
      do i = 1, m
        w(i) = a(i, j)
      end do
      do i = 2, m
        a(i, j) = w(i) + w(i - 1)
      end do
    end do
  end subroutine
  subroutine assumed_size(a, w)
    integer :: j
    real(8) :: a(n, n), w(*)
    do j = 1, n   !~ none
      call fill(j, w)
      a(:, j) = a(:, j) + w(1:n)
    end do
  end subroutine
end module

program clauses
  use state
  implicit none
  type point
    real(8) :: spare, values(n)
  end type
  type(point) :: p
  real(8) :: a(n, n), t, total, top, small(3), listed, low, high(1)
  real(8), allocatable :: work(:), grown(:)
  real(8), target :: aimed
  real(8), pointer :: aim
  complex(8) :: z
  integer :: i, j, k, bins(0:16), place, host
  namelist /group/ listed
  equivalence (low, high)
  call clear(a)
  allocate (work(n))
  aim => aimed
  t = 0
  total = 0
  top = 0
  bins = 0
  z = 0

  do j = 1, n   !~ parallel do private(t, i)
    do i = 1, n
      t = mod(i + 3 * j, 11)
      a(i, j) = t * t
    end do
  end do
  t = 5
  do j = 1, n   !~ none
    if (mod(j, 3) == 0) t = j
    a(:, j) = a(:, j) + t
  end do
  do j = 1, n   !~ lastprivate(t)
    t = j
    a(:, j) = a(:, j) + t
  end do
  do j = 1, command_argument_count()   !~ firstprivate(t) lastprivate(t)
    t = -j
    a(:, j) = a(:, j) + t
  end do
  print *, t
  do j = 1, n   !~ private(t)
    call set(t, j)
    a(:, j) = a(:, j) + t
  end do
  do j = 1, n   !~ none
    call set_if_odd(t, j)
    a(:, j) = a(:, j) + t
  end do
  k = 0
  do j = 1, n   !~ none
    k = k + 1
    a(:, k) = a(:, k) + 1
  end do
  print *, sum(a)

  do j = 1, n   !~ reduction(+:total, z, bins) reduction(max:top)
    do i = 1, n
      total = total + a(i, j)
      if (a(i, j) > top) top = a(i, j)
      z = z + cmplx(i, j, 8)
      k = mod(i * j, 17)
      bins(k) = bins(k) + 1
    end do
  end do
  print *, total, top, z, bins
  do j = 1, n   !~ none
    total = total + sum(a(:, j))
    table(:, j) = total
  end do
  top = 0
  place = 0
  do j = 1, n   !~ none
    do i = 1, n
      if (a(i, j) > top) then
        top = a(i, j)
        place = j
      end if
    end do
  end do
  print *, sum(table), place

  do j = 1, n   !~ lastprivate(work)
    call fill(j, work)
    a(:, j) = a(:, j) + work
  end do
  do j = 1, n   !~ scratch)
    call fill(j, scratch)
    a(:, j) = a(:, j) + scratch
  end do
  do j = 1, n   !~ none
    call fill_shared(j)
    a(:, j) = a(:, j) + shared_work
  end do
  do j = 1, n   !~ private(small)
    small = [j, 2 * j, 3]
    a(:, j) = a(:, j) + small(1) - small(2) * small(3)
  end do
  do j = 1, n   !~ none
    p%spare = j
    a(:, j) = a(:, j) + p%spare
    p%values(j) = j
  end do
  do j = 1, n   !~ none
    grown = a(:j, j)
    a(:, j) = a(:, j) + size(grown)
  end do
  do j = 1, n   !~ parallel do
    block
      real(8) :: own, pair(2)
      own = j
      pair = own
      a(:, j) = a(:, j) + pair(2)
    end block
  end do
  print *, sum(a), sum(p%values)

  do j = 1, n   !~ none
    a(:, j) = a(:, j) + counted(j)
  end do
  do j = 1, n   !~ none
    a(:, j) = a(:, j) + remembering(j)
  end do
  do j = 1, n   !~ none
    listed = j
    a(:, j) = a(:, j) + listed
  end do
  do j = 1, n   !~ none
    low = j
    a(:, j) = a(:, j) + high(1)
  end do
  do j = 1, n   !~ none
    aimed = j
    a(:, j) = a(:, j) + aim
  end do
  do j = 1, n   !~ none
    host = j
    a(:, j) = a(:, j) + from_host()
  end do
  associate (other => t)
    do j = 1, n   !~ none
      other = j
      a(:, j) = a(:, j) + other
    end do
  end associate
  do j = 1, n   !~ none
    if (a(1, j) > 1d9) exit
    a(:, j) = a(:, j) + 1
  end do
  do j = 1, n   !~ none
    if (j == n) print *, j
    a(:, j) = a(:, j) + 1
  end do
  k = 0; do j = 1, n   !~ none
    a(:, j) = a(:, j) + 1
  end do
  print *, sum(a), calls

  call shift(a, n * n / 2, n * n / 2)
  call shift(a(2, 1), n * n / 2, -1)
  call smooth(a, work, n)
  print *, sum(a), sum(work)
  call assumed_size(a, work)
  where (a > 3000)   !~ parallel workshare
    a = a - 3000
  elsewhere
    a = a + 1
  end where
  a = a + cshift(a, 1)   !~ none
  print *, sum(a)
contains
  real(8) function from_host()
    from_host = host
  end function
end program
