! Cools many rods, each from its own starting temperature.
program rods
  use conduction
  implicit none
  integer, parameter :: count = 2000, points = 200
  real(8) :: heat(points, count)
  integer :: r, i

  do r = 1, count
    do i = 1, points
      heat(i, r) = 1 + mod(i * r, 97)
    end do
  end do

  do r = 1, count
    call cool(heat(:, r), 150)
  end do

  print '(a, f12.4)', 'mean temperature', sum(heat) / size(heat)
end program
