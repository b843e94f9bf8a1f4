! Loops that may end early. No iteration after the exit may leave a trace.
module searches
  implicit none
contains
  integer function first_match(a, wanted)
    integer :: a(*), wanted
    ! Only the exit keeps this inside the array.
    do first_match = 1, huge(wanted) - 1   !~ threaded: rolled back
      if (mod(a(first_match), 1009) + mod(a(first_match), 1013) + 100000 / a(first_match) == wanted) return
    end do
  end function

  subroutine roots(x, y, n, i, last_odd, total)
    real(8) :: x(*), y(*)
    integer :: n, i, last_odd
    integer(8) :: total
    total = 0
    last_odd = 0
    do i = 1, n   !~ threaded: rolled back
      if (x(i) == -1) exit
      y(i) = sqrt(sqrt(x(i))) + sqrt(x(i)) / 4 + x(i) / (x(i) + x(i) + 1d-300)
      total = total + int(y(i))
      if (mod(int(y(i)), 2) == 1) last_odd = i
    end do
  end subroutine
end module

program speculation
  use searches
  implicit none
  integer :: n, i, round, last_odd, steps, ends(4)
  integer(8) :: total, k
  integer, allocatable :: a(:)
  real(8), allocatable :: x(:), y(:)

  n = 400000 + command_argument_count()
  ends = [5, n / 2 + 3, n, n + 1]
  allocate (a(n), x(n + 1), y(n))
  do round = 1, 4
    x = [(real(mod(i, 100), 8)**4, i = 1, n + 1)]
    x(ends(round):) = -4
    x(ends(round)) = -1
    y = -2
    call roots(x, y, n, i, last_odd, total)
    print '(2i8,i14,f18.2)', i, last_odd, total, sum(y)
  end do

  ! Zeros after the match would be divided by, and would never reach one.
  a = 200000
  a(n - 50) = 7
  a(n - 49:) = 0
  print *, first_match(a, 14 + 100000 / 7)
  a(:n - 50) = [(1 + mod(i, 500), i = 1, n - 50)]
  a(n - 70) = 77031
  do i = 1, n   !~ threaded: rolled back
    k = a(i)
    steps = 0
    do while (k /= 1)
      k = merge(k / 2, 3 * k + 1, mod(k, 2_8) == 0)
      steps = steps + 1
    end do
    if (steps > 300) exit
  end do
  print *, i, steps

  total = 0
  do i = 1, n   !~ serial: may end early
    total = total + mod(a(i), 7) + mod(a(i), 11) + mod(a(i), 13) + mod(a(i), 17)
    if (total > 5000000) exit
  end do
  print *, i, total
end program
