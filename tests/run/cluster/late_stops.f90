! ranks: 2 3
! status: 4
! The arrays change places at each step, and the earliest of several failures is the one reported.
program late_stops
  implicit none
  real(8), allocatable :: old(:, :), new(:, :), spare(:, :)
  real(8) :: top
  integer :: n, i, j, step
  n = 300 + command_argument_count()
  allocate (old(n, n), new(n, n))
  forall (i = 1:n, j = 1:n) old(i, j) = 5 + mod(i*j, 3)
  new = old
  do step = 1, 9
    if (step == 4) then
      old(7, 280) = -100
      old(250, 160) = 900
      old(20, 161) = -200
    end if
    top = 0
    do j = 2, n - 1
      do i = 1, n
        new(i, j) = (old(i, j - 1) + 2*old(i, j))/3
        if (new(i, j) < 0) then
          print *, 'negative at', i, j, nint(new(i, j))
          stop 3
        else if (new(i, j) > 99) then
          print *, 'too large at', i, j, nint(new(i, j)), step
          stop 4
        end if
        top = max(top, new(i, j))
      end do
    end do
    print '(f0.4)', top
    call move_alloc(old, spare)
    call move_alloc(new, old)
    call move_alloc(spare, new)
  end do
end
