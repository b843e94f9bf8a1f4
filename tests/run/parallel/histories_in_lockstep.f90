! Histories of random length, in a loop whose iterations also pass a value forward.
program main
  implicit none
  integer, parameter :: n = 4000
  integer :: j, state
  real(8) :: x(n + 1), y(n), t
  x = 0
  do j = 1, n
    x(j + 1) = j
    state = j; t = 0
    do
      state = iand(state * 75 + 74, 65535)
      t = t + sqrt(dble(state)) / (1 + sqrt(dble(state + 1)))
      if (state < 4000) exit
    end do
    y(j) = x(j) + int(t)
  end do
  print '(i0)', nint(sum(y))
end program
