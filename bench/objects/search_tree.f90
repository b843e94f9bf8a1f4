! Builds and frees binary trees of allocatable nodes.
module trees
  implicit none
  type node
    integer :: key
    type(node), allocatable :: left, right
  end type
contains
  recursive subroutine insert(tree, key)
    type(node), allocatable, intent(inout) :: tree
    integer, intent(in) :: key
    if (.not. allocated(tree)) then
      allocate (tree)
      tree%key = key
    else if (key < tree%key) then
      call insert(tree%left, key)
    else
      call insert(tree%right, key)
    end if
  end subroutine

  recursive integer function height(tree) result(levels)
    type(node), allocatable, intent(in) :: tree
    levels = 0
    if (allocated(tree)) levels = 1 + max(height(tree%left), height(tree%right))
  end function
end module

program search_tree
  use trees
  implicit none
  type(node), allocatable :: tree
  integer(8) :: seed = 1
  integer :: n, passes, pass, i, total = 0
  read (*, *) n, passes
  do pass = 1, passes
    do i = 1, n
      seed = mod(seed*48271, 2147483647_8)
      call insert(tree, int(seed))
    end do
    total = total + height(tree)
    deallocate (tree)
  end do
  print '(a,i0)', 'heights ', total
end program
