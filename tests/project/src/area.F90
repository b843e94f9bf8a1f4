#define SQUARE(x) ((x)*(x))
module area
  use grid
  implicit none
contains
  double precision function under_parabola(range)
    type(interval), intent(in) :: range
    double precision :: width, heights(points)
    double precision, external :: total
    integer :: i
    width = (range%high - range%low) / points
    heights = [(SQUARE(range%low + (i - 0.5d0)*width), i = 1, points)]
    under_parabola = width * total(points, heights)
  end function
end module
