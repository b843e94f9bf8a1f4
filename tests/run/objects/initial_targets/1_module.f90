module targets
  implicit none
  type point
    integer :: id
    real :: x
    character(4) :: tag
  end type
  type, extends(point) :: heavy
    integer :: mass
  end type
  type(heavy), target :: bodies(0:3) = [heavy(1, 1.5, 'aa', 10), heavy(2, 2.5, 'bb', 20), heavy(3, 3.5, 'cc', 30), &
                                        heavy(4, 4.5, 'dd', 40)]
  integer, target :: grid(2:3, 3) = reshape([1, 2, 3, 4, 5, 6], [2, 3])
  character(5), target :: words(3) = ['alpha', 'beta ', 'gamma']
  type view
    integer, pointer :: all(:, :) => grid, row(:) => grid(3, 3:1:-2), one => grid(2, 2)
    character(:), pointer :: word => words(3)(2:4), list(:) => words
    class(point), pointer :: bodies(:) => bodies(1:)
    integer :: count = 0
  end type
  type(view) :: saved = view(word=words(1), row=grid(:, 1))
  real, pointer :: xs(:) => bodies%x
  character(:), pointer :: tags(:) => bodies(::2)%tag(:2)
  class(*), pointer :: anything(:) => words, mass => bodies(2)%mass
end module
