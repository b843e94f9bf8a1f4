program main
  use area
  implicit none
  print '(f7.4)', under_parabola(interval(0d0, 3d0))
end program
