! Assignment gives an allocatable the shape, bounds and length of its value, even one that it is part of.
program reallocation
  implicit none
  integer, allocatable :: a(:), b(:), m(:,:), scalar
  character(:), allocatable :: s, list(:)
  character(40) :: message
  integer :: i, j, n, status

  a = [1, 2]
  a = [a, 3, a];     print *, a
  a = a(2:4);        print *, lbound(a), a
  allocate (b(-1:1), source=a * 2)
  a = b;             print *, lbound(a), a
  deallocate (a)
  a = b;             print *, lbound(a), a
  a = pack(a, a > 2); print *, a
  n = 3
  a = [((i * j, j = 1, i), i = 1, n)]; print *, a
  m = reshape(a, [2, 3])
  m = transpose(m);  print *, shape(m), m
  scalar = 4;        print *, scalar
  s = 'ab'
  s = s // s // '!'; print *, len(s), s
  s = s(2:);         print *, len(s), s
  list = [s, s(4:) // 'xyz']
  list = [character(6) :: list, 'longer']; print *, len(list), list
  call move_alloc(a, b); print *, allocated(a), b
  allocate (b(2), stat=status, errmsg=message); print *, status /= 0
  deallocate (a, stat=status); print *, status
  allocate (m(huge(n), huge(n)), stat=status); print *, status /= 0
end program
