! Each assertion frees a loop whose twin, without it, stays serial or needs more help.
module cache
  implicit none
  integer :: calls = 0
contains
  recursive integer function levels(k) result(count)
    integer, intent(in) :: k
    if (k < 0) calls = calls + 1
    count = 0
    if (k > 1) count = 1 + levels(k / 2)
  end function

  subroutine spread_out(a, n, work)
    integer :: n, a(n), i, k, work(32)
    !$farro private(work)
    do i = 1, n   !~ threaded: private work
      do k = 0, 31
        work(1 + mod(k * 5 + a(i), 32)) = k
      end do
      a(i) = work(1 + mod(i, 32))
    end do
  end subroutine
end module

program assertions
  use cache
  implicit none
  integer :: n, i, work(32)
  integer, allocatable :: a(:), b(:), at(:)
  integer, target :: pool(200000)
  integer, pointer :: p(:), q(:)

  n = 100000 + command_argument_count()
  a = [(mod(i * 7, 53), i = 1, n)]
  at = [(1 + mod(i * 77, n), i = 1, n)]
  b = a
  !$farro independent
  do i = 1, n   !~ threaded: asserted for b
    b(at(i)) = b(at(i)) * 2 + a(i)
  end do
  !DIR$ IVDEP
  do i = 1, n   !~ not threaded: forward
    b(at(i)) = mod(b(at(i)) * 3 + i, 101)
  end do
  print *, sum(b)

  !$farro pure(levels)
  do i = 1, n   !~ threaded
    b(i) = levels(i)
  end do
  do i = 1, n   !~ serial: calls
    b(i) = b(i) + levels(a(i))
  end do
  call spread_out(a, n, work)
  print *, sum(a), sum(b), calls

  at = 1 + a
  !$farro range(at, 1, 32)
  do i = 33, n   !~ threaded: its iterations are independent
    b(i) = b(at(i)) + i / 1000
  end do
  print *, sum(b)

  pool = 1
  call point(p, 0)
  call point(q, n)
  !$farro no_overlap(p, q)
  do i = 1, n   !~ threaded: its iterations are independent
    p(i) = q(at(i)) + a(i)
  end do
  print *, sum(pool)
contains
  recursive subroutine point(view, after)
    integer, pointer :: view(:)
    integer :: after
    view => pool(after + 1:after + n)
    if (after < 0) call point(view, 0)
  end subroutine
end program
