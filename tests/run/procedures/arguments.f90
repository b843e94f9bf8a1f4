! Every way that an argument or a result can travel.
module callees
  implicit none
  type small
    real :: x
    integer :: n
    real :: y
  end type
  type large
    real(8) :: v(4)
  end type
contains
  subroutine double(x, n)
    integer :: n, x(n)
    x = 2 * x
  end subroutine
  subroutine forward(x, y, text)
    integer :: x(0:)
    integer, optional :: y(:)
    character(*), optional :: text
    call double(x, size(x))
    call report(y, text)
  end subroutine
  subroutine report(y, text, flag)
    integer, optional :: y(2)
    character(*), optional :: text
    logical, optional, value :: flag
    print *, present(y), present(text), present(flag)
    if (present(y)) print *, y
    if (present(text)) print *, len(text), text
  end subroutine
  elemental integer function add(a, b)
    integer, intent(in) :: a
    integer, intent(in), optional :: b
    add = a
    if (present(b)) add = a + b
  end function
  elemental subroutine swap(a, b)
    integer, intent(inout) :: a, b
    integer :: kept
    kept = a; a = b; b = kept
  end subroutine
  type(small) function bump(s, z)
    type(small), value :: s
    complex, value :: z
    s%n = s%n + 1
    bump = small(real(z), s%n, aimag(z))
  end function
  type(large) function spread_out(x)
    real(8), intent(in) :: x
    spread_out%v = x * [1, 2, 3, 4]
  end function
  function stars(n)
    integer, intent(in) :: n
    character(n) :: stars(n)
    stars = repeat('*', n - 1)
  end function
  function middle(x) result(p)
    integer, target :: x(:)
    integer, pointer :: p(:)
    p => x(2:size(x)-1)
  end function
  function upto(n) result(r)
    integer, intent(in) :: n
    integer, allocatable :: r(:)
    integer :: i
    r = [(i, i = 1, n)]
  end function
  integer function apply(f, x)
    integer, external :: f
    integer :: x
    apply = f(x)
  end function
end module

program arguments
  use callees
  implicit none
  integer, target :: a(6)
  integer, allocatable :: none(:)
  integer, pointer :: p(:), grid(:,:)
  type(small) :: s(2)
  integer :: i, offset

  a = [(i, i = 1, 6)]
  call forward(a(1:6:2)); print *, a
  call forward(a(2:3), a(6:1:-5), 'text'); print *, a
  call report(none, flag=.true.)
  s = small(0.0, 4, 0.0)
  call forward(s%n); print *, s%n
  print *, add(a), add(a, 1), add(1, a)
  call swap(a(1:3), a(4:6)); print *, a
  print *, bump(s(1), (1.5, 2.5)), s(1)%n
  print *, spread_out(0.5d0)
  print *, stars(3)
  p => middle(a); p = 0; print *, a
  grid(0:1, 1:3) => a; print *, grid(1,:)
  print *, upto(3) + upto(3)
  offset = 100
  print *, apply(shifted, 5)
contains
  integer function shifted(x)
    integer :: x
    shifted = x + offset + size(p)
  end function
end program
