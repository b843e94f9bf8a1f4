! Builds polymorphic expression trees, and evaluates them through their bindings.
module expressions
  implicit none
  type, abstract :: expression
  contains
    procedure(evaluation), deferred :: at
  end type
  abstract interface
    recursive real(8) function evaluation(self, x)
      import
      class(expression), intent(in) :: self
      real(8), intent(in) :: x
    end function
  end interface
  type, extends(expression) :: term
    real(8) :: factor
  contains
    procedure :: at => term_at
  end type
  type, extends(expression) :: operation
    character :: symbol
    class(expression), allocatable :: left, right
  contains
    procedure :: at => operation_at
  end type
contains
  recursive real(8) function term_at(self, x)
    class(term), intent(in) :: self
    real(8), intent(in) :: x
    term_at = self%factor*x
  end function

  recursive real(8) function operation_at(self, x) result(y)
    class(operation), intent(in) :: self
    real(8), intent(in) :: x
    if (self%symbol == '+') then
      y = self%left%at(x) + self%right%at(x)
    else
      y = self%left%at(x)*self%right%at(x)
    end if
  end function

  recursive subroutine build(tree, depth)
    class(expression), allocatable, intent(out) :: tree
    integer, intent(in) :: depth
    type(operation), allocatable :: top
    if (depth == 0) then
      allocate (tree, source=term(0.5d0))
      return
    end if
    allocate (top)
    top%symbol = merge('*', '+', mod(depth, 4) == 0)
    call build(top%left, depth - 1)
    call build(top%right, depth - 1)
    call move_alloc(top, tree)
  end subroutine
end module

program expression_tree
  use expressions
  implicit none
  class(expression), allocatable :: tree
  real(8) :: total = 0
  integer :: depth, passes, pass, i
  read (*, *) depth, passes
  do pass = 1, passes
    call build(tree, depth)
    do i = 1, 50
      total = total + tree%at(real(i, 8)/(50 + pass))
    end do
  end do
  print '(a,es22.14)', 'total ', total
end program
