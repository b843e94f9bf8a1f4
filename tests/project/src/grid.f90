module grid
  implicit none
  integer, parameter :: points = 10
  type :: interval
    double precision :: low, high
  end type
end module
