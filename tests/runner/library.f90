! Compiled by gfortran, for library_user.f90.
module handles
  type, bind(c) :: handle
    integer :: val
  end type
  type(handle), parameter :: world = handle(4)
  interface operator(==)
    module procedure same
  end interface
contains
  elemental logical function same(a, b)
    type(handle), intent(in) :: a, b
    same = a%val == b%val
  end function
end module

module library
  use handles
  use iso_c_binding, only: c_ptr, c_null_ptr, c_int
  implicit none
  real(8), parameter :: limits(0:2) = [1.5d0, -2d-3, huge(1d0)]
  character(*), parameter :: motto = "it's \ " // achar(9) // '.'
  complex, parameter :: unit = (0, -1)
  type :: node
    integer :: weight = 2
    character(3) :: tags(2) = 'ab'
    type(c_ptr) :: extra = c_null_ptr
    real, allocatable :: values(:)
    type(node), pointer :: next => null()
    character(:), allocatable :: title
  end type
  type, extends(node) :: leaf
    logical :: is_ripe = .true.
  end type
  type :: actor
  contains
    procedure :: act
  end type
  integer, protected :: calls = 0
  real, allocatable :: table(:)
  integer(1) :: flag
  real(8) :: level
  common /state/ flag, level
  interface show
    module procedure show_number, show_node
  end interface
  abstract interface
    real function curve(x)
      real, intent(in) :: x
    end function
  end interface
contains
  subroutine act(self)
    class(actor) :: self
  end subroutine
  function show_number(x, width) result(text)
    integer, intent(in) :: x, width
    character(max(width, 1) + 1) :: text
    text = repeat(achar(48 + x), len(text))
  end function
  function show_node(it) result(text)
    type(node), intent(in) :: it
    character(:), allocatable :: text
    text = it%title // it%tags(2) // achar(48 + it%weight + size(it%values))
  end function
  function mapped(f, x, scale) result(y)
    procedure(curve) :: f
    real, intent(in) :: x(:)
    real, value, optional :: scale
    real :: y(size(x))
    integer :: i
    y = [(f(x(i)), i = 1, size(x))]
    if (present(scale)) y = y*scale
    calls = calls + 1
    table = y
    level = flag + 0.5
  end function
  subroutine first_byte(buffer, byte) bind(c, name='FirstByte')
    !GCC$ ATTRIBUTES NO_ARG_CHECK :: buffer
    type(*) :: buffer(*)
    integer(c_int), intent(out) :: byte
    byte = 7
  end subroutine
end module
