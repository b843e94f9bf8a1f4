! Defined input/output in a namelist, and names that look like values until their `=` on a later line.
module money
  implicit none
  type amount
    integer :: cents = 0
  contains
    procedure :: put, get
    generic :: write(formatted) => put
    generic :: read(formatted) => get
  end type
  type order
    integer :: count = 0
    type(amount) :: prices(2)
    logical :: paid = .false.
  end type
contains
  subroutine put(self, unit, iotype, values, iostat, iomsg)
    class(amount), intent(in) :: self
    integer, intent(in) :: unit, values(:)
    character(*), intent(in) :: iotype
    integer, intent(out) :: iostat
    character(*), intent(inout) :: iomsg
    write (unit, '(a, i4.4)', iostat=iostat) iotype(1:1), self%cents
  end subroutine
  subroutine get(self, unit, iotype, values, iostat, iomsg)
    class(amount), intent(inout) :: self
    integer, intent(in) :: unit, values(:)
    character(*), intent(in) :: iotype
    integer, intent(out) :: iostat
    character(*), intent(inout) :: iomsg
    character :: mark
    read (unit, '(a, i4)', iostat=iostat) mark, self%cents
    if (mark /= 'N') iostat = 77
    iomsg = 'mark ' // mark
  end subroutine
end module
program namelist_defined
  use money
  implicit none
  type(order) :: orders(2)
  class(amount), allocatable :: fees(:)
  integer :: n, status, infinity, total
  real :: x(3)
  logical :: flags(3)
  character(30) :: message, lines(5)
  namelist /bill/ orders, fees, n
  namelist /odd/ x, infinity, flags, total
  orders = [order(1, [amount(5), amount(6)], .true.), order(2, amount(70), .false.)]
  fees = [amount(1), amount(2), amount(3)]
  n = 4
  write (*, bill)
  open (10, status='scratch')
  write (10, bill)
  write (10, '(a)') '&bill fees = N0011, N0012 n = 5, orders(2) = 9, N0001 N0002, T /', '&bill fees(3) = X0000 /'
  rewind (10)
  orders = order()
  fees%cents = 0
  read (10, bill)
  read (10, bill, iomsg=message, iostat=status)
  print '(*(i0, 1x))', orders%count, orders(1)%prices%cents, orders(2)%prices%cents, fees%cents, n, status
  print '(2l2, 1x, a)', orders%paid, trim(message)
  read (10, bill, iomsg=message, iostat=status)
  print '(i0, 1x, a)', status, trim(message)
  x = 0
  flags = .false.
  lines = [character(30) :: '&odd x = 1, infinity', 'infinity ! not a value', '', '= 8, flags = t, total', '= 3 /']
  read (lines, odd)
  print *, x(2) > huge(x), x(3) == 0, infinity, flags, total
end program
