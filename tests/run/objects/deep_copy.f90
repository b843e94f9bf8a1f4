! Allocatable components are copied with their owner, also in recursive types and when the value is part of the target.
program deep_copy
  implicit none
  type node
    character(:), allocatable :: name
    integer, allocatable :: values(:)
    type(node), allocatable :: next
  end type
  type(node) :: a, b, row(3)
  type(node), allocatable :: list(:)

  a = make('one', 1)
  b = a
  b%values = 5
  print *, a%values, b%values
  a%next = make('two', 2)
  a%next%next = make('three', 3)
  b = a%next
  a = b
  print *, a%name, a%next%name, allocated(a%next%next)
  row(1) = make('x', 1); row(2) = make('yy', 2); row(3) = make('zzz', 3)
  row = row(3:1:-1)
  print *, row(1)%name, row(3)%values
  call rename(row(1:3:2))
  print *, row(1)%name, row(2)%name, row(3)%name
  list = row(:2)
  list = [list, b]
  print *, size(list), list(3)%next%values
  call reset(a)
contains
  type(node) function make(name, n)
    character(*), intent(in) :: name
    integer, intent(in) :: n
    make%name = name
    make%values = spread(n, 1, n)
  end function
  subroutine rename(nodes)
    type(node) :: nodes(2)
    nodes(1)%name = nodes(1)%name // nodes(2)%name
  end subroutine
  subroutine reset(x)
    type(node), intent(out) :: x
    print *, allocated(x%name), allocated(x%next)
  end subroutine
end program
