! A call that ends a recursive procedure may become a jump, but not if it is given one of the caller's locals.
module trees
  implicit none
  type node
    integer :: key
    type(node), allocatable :: left, right
  end type
contains
  recursive subroutine insert(tree, key)
    type(node), allocatable :: tree
    integer :: key
    if (.not. allocated(tree)) then
      tree = node(key)
    else if (key < tree%key) then
      call insert(tree%left, key)
    else
      call insert(tree%right, key)
    end if
  end subroutine
  recursive integer function least(tree) result(key)
    type(node) :: tree
    if (allocated(tree%left)) then
      key = least(tree%left)
    else
      key = tree%key
    end if
  end function
  recursive subroutine rotate(a, b, rounds)
    integer :: a, b
    integer, value :: rounds
    a = a + b
    if (rounds > 0) call rotate(b, a, rounds - 1)
  end subroutine
  recursive subroutine pass_local(previous, rounds)
    integer :: previous(2), own(2)
    integer, value :: rounds
    own(1) = previous(2) + 1
    own(2) = previous(1)*2
    if (rounds == 0) print *, own
    if (rounds > 0) call pass_local(own, rounds - 1)
  end subroutine
end module

use trees
type(node), allocatable :: tree
integer :: i, a = 1, b = 1
do i = 1, 50
  call insert(tree, mod(37*i, 101))
end do
call rotate(a, b, 20)
print *, least(tree), tree%right%left%key, a, b
call pass_local([1, 2], 9)
end
