! status: 4
! Serial work runs as a graph of tasks, with output and the first STOP in the serial order.
module parts
  implicit none
  type walker
    integer(8) :: state = 1, total = 0
  end type
contains
  recursive subroutine stroll(w, steps)
    type(walker), intent(inout) :: w
    integer, intent(in) :: steps
    integer :: i
    do i = 1, min(steps, 50000)
      w%state = mod(w%state * 48271, 2147483647_8)
      w%total = w%total + mod(w%state, 7_8)
    end do
    if (w%total < 0) stop 9
    if (steps > 50000) call stroll(w, steps - 50000)
  end subroutine

  ! A serial loop round a parallel one, which idle threads help with.
  recursive subroutine smooth(a, n, passes)
    integer, intent(in) :: n, passes
    integer, intent(inout) :: a(n)
    integer :: i, pass, first
    do pass = 1, 4
      first = a(1)
      do i = 1, n
        a(i) = mod(a(i) * 31 + first + i, 10007)
      end do
    end do
    if (passes > 1) call smooth(a, n, passes - 1)
  end subroutine

  recursive subroutine finish(w, steps, code)
    type(walker), intent(inout) :: w
    integer, intent(in) :: steps, code
    call stroll(w, steps)
    if (code < 0) call finish(w, steps, -code)
    if (w%total > 0) print *, 'finished', code, w%total
    if (w%total > 0 .and. code > 3) stop code
  end subroutine
end module

program tasks
  use parts
  implicit none
  type(walker) :: w(2), second, third
  integer, allocatable :: a(:)
  integer :: n, i, round, x, y, z
  logical :: again

  n = 100000 + command_argument_count()
  allocate (a(n), source=1)
  x = 1
  y = 2
  z = 0
  do round = 1, 3
    do i = 1, n   !~ task: is independent
      x = mod(mod(x * 75 + 74, 65537) * 3 + mod(i, 11), 65537) + mod(x, 3) + mod(x, 5)
    end do
    again = mod(x, 2) == 0
    call stroll(w(1), n)   !~ task: is independent
    do i = 1, n   !~ task: waits for 59
      y = mod(mod(y * 171 + x, 30269) * 5 + mod(i, 13), 30269) + mod(y, 3) + mod(y, 7)
    end do
    if (again) call stroll(w(2), 2 * n)   !~ task: waits for 59
    call smooth(a, n, 3)   !~ task: is independent
    z = z + x + y + a(n)
    print *, round, again, z, w(1:2)%total
  end do

  ! Each of these needs the one before.
  do round = 1, 2
    do i = 1, n   !~ serial, not task
      x = mod(mod(x * 75 + y, 65537) * 3 + mod(i, 11), 65537) + mod(x, 3) + mod(x, 5)
    end do
    do i = 1, n   !~ serial, not task
      y = mod(mod(y * 171 + x, 30269) * 5 + mod(i, 13), 30269) + mod(y, 3) + mod(y, 7)
    end do
  end do
  ! Two searches are too brief for tasks.
  i = 1
  round = n
  do while (mod(a(i) * 7 + x, 1000) > 5 .and. i < n)   !~ not task
    i = i + 1
  end do
  do while (mod(a(round) * 3 + y, 1000) > 5 .and. round > 1)   !~ not task
    round = round - 1
  end do
  call flush(6)
  print *, x, y, i, round
  call flush(6)

  call finish(w(1), 9 * n, 1)   !~ task
  call finish(second, 4 * n, 4)   !~ task
  call finish(third, n / 100, 5)   !~ task
end program
