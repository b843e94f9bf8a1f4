! Array assignments whose sides share memory behave as if the right side were evaluated first.
module shared
  implicit none
  integer :: table(4) = [1, 2, 3, 4]
contains
  elemental integer function plus_first(x)
    integer, intent(in) :: x
    plus_first = x + table(1)
  end function
end module

program overlap
  use shared
  implicit none
  type pair
    integer :: x, y
  end type
  integer, target :: a(6), m(3,3)
  integer, pointer :: p(:)
  integer :: e(5), f(4), v(3), i
  type(pair) :: pairs(3)
  character(3) :: words(3)
  equivalence (e(2), f(1))

  a = [(i, i = 1, 6)]
  a(2:) = a(:5);            print *, a
  a = a(6:1:-1);            print *, a
  a = a / a(2);             print *, a
  a = [(i*i, i = 1, 6)]
  p => a(1:5:2)
  a(2:4) = p;               print *, a
  a = [(a(7-i), i = 1, 6)]; print *, a
  m = reshape([(i, i = 1, 9)], [3, 3])
  m = transpose(m);         print *, m
  m(:,1) = m(1,:);          print *, m
  m(:,2) = m(:,2) + m(:,3); print *, m
  m = matmul(m, m);         print *, m
  v = [2, 3, 1]
  v(v) = v + [0, 0, 1];     print *, v
  e = [1, 2, 3, 4, 5]
  f = e(1:4);               print *, e
  pairs = [pair(1, 2), pair(3, 4), pair(5, 6)]
  pairs%x = pairs(3:1:-1)%y
  pairs = pairs(3:1:-1);    print *, pairs
  words = ['abc', 'def', 'ghi']
  words = words(1)(2:3);    print *, words
  words(:)(2:3) = words(:)(1:2); print *, words
  table = plus_first(table); print *, table
end program
