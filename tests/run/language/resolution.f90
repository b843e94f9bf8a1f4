! Generics, operators, renaming, host association and results whose size depends on the arguments.
module vectors
  implicit none
  type :: counted
    integer :: copies = 0
  contains
    procedure :: copy
    generic :: assignment(=) => copy
  end type
  type :: vector
    real :: x(2)
    type(counted) :: history
  end type
  interface operator(+)
    module procedure add
  end interface
  interface operator(.dot.)
    module procedure dot
  end interface
  interface abs
    module procedure length
  end interface
  interface describe
    module procedure describe_each, describe_list
  end interface
  interface vector
    module procedure diagonal
  end interface
contains
  elemental subroutine copy(to, from)
    class(counted), intent(inout) :: to
    type(counted), intent(in) :: from
    to%copies = from%copies + 1
  end subroutine
  type(vector) function add(a, b)
    type(vector), intent(in) :: a, b
    add%x = a%x + b%x
  end function
  real function dot(a, b)
    type(vector), intent(in) :: a, b
    dot = sum(a%x * b%x)
  end function
  real function length(a)
    type(vector), intent(in) :: a
    length = sqrt(a .dot. a)
  end function
  type(vector) function diagonal(n)
    integer, intent(in) :: n
    diagonal%x = n
  end function
  elemental character(4) function describe_each(n)
    integer, intent(in) :: n
    describe_each = merge('even', 'odd ', mod(n, 2) == 0)
  end function
  character(4) function describe_list(n)
    integer, intent(in) :: n(:)
    describe_list = 'list'
  end function
  function stars(counts, first) result(text)
    integer, intent(in) :: counts(0:), first
    character(counts(first) + ubound(counts, 1)) :: text
    text = repeat('*', len(text))
  end function
  function upto(n)
    integer, intent(in) :: n
    integer :: upto(n), i
    upto = [(i, i = 1, n)]
  end function
end module

program resolution
  use vectors, name => describe
  implicit none
  type(vector) :: a, b(2)
  integer :: counts(5:7) = [1, 2, 3], calls = 0, total
  a%x = [3, 4]
  print '(3f6.1)', abs(a), abs(-2.0), (a + vector(1)) .dot. vector([1.0, 0.0], counted())
  b(1) = a
  b(2) = b(1)
  print '(2i2)', b%history%copies
  print '(6a5)', name(1), name(counts), name(reshape(counts(:6), [1, 2]))
  print '(a)', stars(counts, 1), stars(counts(7:5:-1) * 2, first=0)
  print '(5i2)', upto(next())
  print '(i2)', calls
  total = 0
  call outer(3)
  print '(i2)', total
contains
  integer function next()
    calls = calls + 1
    next = calls + 2
  end function
  subroutine outer(n)
    integer, intent(in) :: n
    call inner(by=n)
    call inner()
  end subroutine
  subroutine inner(by)
    integer, optional :: by
    total = total + 1
    if (present(by)) total = total + by
  end subroutine
end program
