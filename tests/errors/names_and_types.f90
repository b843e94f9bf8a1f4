! Mistakes in names, declarations and types. One run reports them all.
module shapes
  implicit none
  private
  public :: circle, area, calls
  integer, protected :: calls = 0
  type :: circle
    real :: radius
    integer, private :: tag = 0
  end type
contains
  real function area(c)
    type(circle), intent(in) :: c
    c%radius = 1                      !~ error: it is INTENT(IN)
    area = 3.14 * c%radios**2         !~ error: did you mean `radius`?
  end function
end module

subroutine declarations(n)
  use shapes, only: cirlce            !~ error: did you mean `circle`?
  implicit none
  integer :: n, m
  real :: n                           !~ error: `n` is already declared
  real(3) :: odd                      !~ error: REAL has no kind 3
  real(10) :: extended                !~ error: not supported yet
  real :: open_ended(:)               !~ error: must be ALLOCATABLE, POINTER or a dummy
  real :: early(m)                    !~ error: cannot depend on the local variable `m`
  real, intent(in) :: local           !~ error: is not a dummy argument
  integer, parameter :: k = m + 1     !~ error: `m` is a variable
  integer, parameter :: three(3) = [1, 2]   !~ error: has shape (2)
  integer :: own(size(own))           !~ error: depends on itself
  type :: nest                        !~ error: contains itself
    type(nest) :: inner
  end type
end subroutine

subroutine storage
  real :: a(4), b(4), c, d, e(2)
  common /one/ c
  common /two/ d
  equivalence (a(1), b(1)), (a(2), b(3))    !~ error: contradicts
  equivalence (c, d)                  !~ error: two COMMON blocks
  data e(3) /1.0/                     !~ error: within its bounds
end subroutine

subroutine needs_module
  use nowhere                         !~ error: cannot find the module `nowhere`
  implicit none
  print *, might_come_from_it
end subroutine

program expressions
  use shapes
  implicit none
  integer, parameter :: limit = 3
  type(circle) :: c
  real :: total, a(3), b(4), grid(2, 2)
  real, pointer :: p
  logical :: done
  integer :: i
  totl = 0                            !~ error: did you mean `total`?
  total = 'text'                      !~ error: cannot assign CHARACTER to REAL(4)
  total = a                           !~ error: cannot assign a rank-1 array
  a = b                               !~ error: the shapes differ
  total = grid(1)                     !~ error: has rank 2
  total = total + done                !~ error: `+` is not defined for REAL(4) and LOGICAL(4)
  if (done == .true.) stop            !~ error: .eqv.
  if (i) stop                         !~ error: expected a scalar LOGICAL
  i = 3000000000                      !~ error: too large for INTEGER(4)
  limit = 4                           !~ error: it is a constant
  calls = 1                           !~ error: it is PROTECTED
  c%tag = 1                           !~ error: is private
  c = circle()                        !~ error: `radius` needs a value
  p => total                          !~ error: TARGET
  total = sqrt(i)                     !~ error: REAL or COMPLEX as `x` of `sqrt`
  total = sum(a, dim=2)               !~ error: DIM must be between 1 and 1
  i = ishft(i, 40)                    !~ error: at most 32
  total = a(4)                        !~ warning: outside the bounds 1:3
end program
