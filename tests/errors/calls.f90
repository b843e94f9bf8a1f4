! Calls that do not suit what they call.
module tools
  implicit none
  integer :: counter
  interface swap
    module procedure swap_integers, swap_reals
  end interface
  interface twice                     !~ error: cannot be told from `swap_reals`
    module procedure swap_reals, swap_again
  end interface
  abstract interface
    real function integrand(x)
      real, intent(in) :: x
    end function
  end interface
  type, abstract :: base
  contains
    procedure(integrand), deferred, nopass :: f
  end type
  type, extends(base) :: lazy         !~ error: override the deferred `f`
  end type
contains
  subroutine swap_integers(a, b)
    integer, intent(inout) :: a, b
  end subroutine
  subroutine swap_reals(a, b)
    real, intent(inout) :: a, b
  end subroutine
  subroutine swap_again(c, d)
    real, intent(inout) :: c, d
  end subroutine
  subroutine integrate(f, steps, work)
    procedure(integrand) :: f
    integer, intent(in) :: steps
    real, allocatable, optional :: work(:)
  end subroutine
  pure integer function tally(n)
    integer, intent(in) :: n
    counter = n                       !~ error: outlives the call
    print *, n                        !~ error: cannot use an external file
    call swap(tally, tally)           !~ error: which is not PURE
  end function
end module

subroutine legacy(x, n)
  real :: x(n)
end subroutine

subroutine modern(x)
  real :: x(:)
end subroutine

program calls
  use tools
  implicit none
  intrinsic :: sin
  integer :: i, whole(3)
  real :: x, fixed(3)
  call swap(i, x)                     !~ error: no specific procedure of `swap` takes (INTEGER(4), REAL(4))
  call swap_reals(x, 1.0)             !~ error: expected a variable
  call integrate(sin)                 !~ error: needs the argument `steps`
  call integrate(sin, 1.5)            !~ error: expects INTEGER(4) as `steps`, found REAL(4)
  call integrate(sin, step=1)         !~ error: did you mean `steps`?
  call integrate(sin, 1, fixed)       !~ error: must be ALLOCATABLE
  call integrate(tally, 1)            !~ error: its result is INTEGER(4), not REAL(4)
  call tally(1)                       !~ error: is a function
  x = swap_reals(x, x)                !~ error: is a subroutine
  call legacy(whole, 3)               !~ warning: an array of INTEGER(4) as argument 1
  call legacy(fixed)                  !~ warning: with 1 argument
  call modern(fixed)                  !~ error: needs an explicit interface
end program
