! Adds vectors whose every result is a fresh allocation. Each sum waits for the one before.
module vectors
  implicit none
  type vector
    real(8), allocatable :: v(:)
  end type
  interface operator(+)
    module procedure add
  end interface
contains
  type(vector) function add(a, b)
    type(vector), intent(in) :: a, b
    add%v = a%v + b%v
  end function
end module

program short_vectors
  use vectors
  implicit none
  type(vector) :: x, y
  integer :: n, steps, i
  read (*, *) n, steps
  x%v = [(i, i = 1, n)]
  y = x
  do i = 1, steps
    y = y + x + x
  end do
  print '(a,es22.14)', 'total ', sum(y%v)
end program
