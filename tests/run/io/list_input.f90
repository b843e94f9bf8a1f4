! List-directed input, from a file with tabs, CRLF and no final newline, into every form of item.
program list_input
  implicit none
  type point
    integer :: id
    real :: at(2)
    character(2) :: tag
  end type
  type(point) :: points(2)
  integer :: k(8), grid(3, 3), i, j, n, status, order(3) = [3, 1, 2]
  real(8) :: x(5)
  complex :: z(2)
  logical :: flags(3)
  character(10) :: words(4)
  character(60) :: message

  k = -1
  read *, k
  print *, k
  read *, x
  print *, x
  read *, z, flags
  print *, z, flags
  read *, words
  print '(4("[",a,"]"))', words
  read *, points
  print *, points
  grid = 0
  read *, n, (grid(2, j), j = 1, n), grid(order, 1), (grid(i, i), i = 3, 1, -2)
  print '(11i3)', grid, i, j
  print '(9i3)', grid(3:1:-2, :), points%id
  read (*, *)
  read (*, *, iostat=status, iomsg=message) n
  print *, status, trim(message)
  read (*, *, iostat=status, iomsg=message) n
  print *, status, trim(message)
  read (*, *, end=20) (k(i), i = 1, 8)
  stop 1
20 print *, k(:3)
end program
