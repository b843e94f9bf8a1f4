! Steps the heat equation with bound operators on a type that owns its grid.
module fields
  implicit none
  type field
    real(8), allocatable :: u(:)
  contains
    procedure :: add, scaled, curvature
    generic :: operator(+) => add
    generic :: operator(*) => scaled
  end type
contains
  type(field) function add(a, b)
    class(field), intent(in) :: a, b
    add%u = a%u + b%u
  end function

  type(field) function scaled(a, factor)
    class(field), intent(in) :: a
    real(8), intent(in) :: factor
    scaled%u = a%u*factor
  end function

  type(field) function curvature(a)
    class(field), intent(in) :: a
    curvature%u = cshift(a%u, 1) - 2*a%u + cshift(a%u, -1)
  end function
end module

program field_operators
  use fields
  implicit none
  type(field) :: heat
  integer :: n, steps, i
  read (*, *) n, steps
  heat%u = [(mod(i, 7), i = 1, n)]
  do i = 1, steps
    heat = heat + heat%curvature()*1d-6
  end do
  print '(a,es22.14)', 'energy ', sum(heat%u**2)
end program
