! status: 3
! Output, and the first STOP, come in the serial order.
module work
  implicit none
contains
  integer function steps(start)
    integer, intent(in) :: start
    integer(8) :: k
    k = start
    steps = 0
    do while (k /= 1)
      k = merge(k / 2, 3 * k + 1, mod(k, 2_8) == 0)
      steps = steps + 1
    end do
  end function

  recursive integer function depth(k, limit) result(d)
    integer, intent(in) :: k, limit
    if (k == limit) print *, 'reached', k
    d = 0
    if (k > 1) d = depth(k / 2, -1) + 1
  end function
end module

program in_turn
  use work
  implicit none
  integer, allocatable :: a(:), place(:), seed(:)
  integer :: n, i, j, total
  real :: draws(2), r

  n = 60000 + command_argument_count()
  allocate (a(n), place(n))
  total = 0
  do i = 1, n   !~ threaded: wait their turn
    a(i) = steps(i)
    total = total + a(i)
    if (a(i) > 310) print *, 'long', i, a(i)
  end do
  print *, total
  do i = 1, n   !~ serial: total carries
    total = total - steps(i)
    if (mod(i, 20000) == 0) print *, total
  end do

  do j = 1, 9   !~ threaded: wait their turn
    total = 0
    do i = j, n
      total = total + mod(steps(i), j + 1)
    end do
    print *, j, total
  end do
  do j = 1, 9   !~ serial: input or output
    print *, 'case', j
    do i = 1, n   !~ threaded
      a(i) = steps(i + j)
    end do
  end do

  do i = 1, n   !~ threaded: wait their turn
    a(i) = a(i) + depth(i, 15000 * (i / 15000))
  end do
  print *, sum(a)

  ! Each thread has a generator of its own.
  call random_seed(size=i)
  seed = [(j, j = 1, i)]
  do j = 1, 2
    call random_seed(put=seed)
    do i = 1, n   !~ not threaded
      if (steps(i) > 200) call random_number(r)
    end do
    draws(j) = r
  end do
  print *, draws(1) == draws(2)

  ! Iterations after the one that stops would fault.
  place = [(merge(i, huge(i), i < 2 * n / 5), i = 1, n)]
  do i = 1, n   !~ threaded: wait their turn
    if (i == 2 * n / 5 - 1 .or. i == n / 2 + 7) then
      print *, 'stopping at', i
      stop 3
    end if
    place(i) = steps(1 + a(place(i)))
  end do
  print *, sum(place)
end program
