! A seed gives gfortran's sequence, whether numbers are drawn one at a time or as arrays.
program random
  implicit none
  integer :: n, i
  integer, allocatable :: seed(:)
  real :: x(6)
  real(8) :: y(2,2)
  real(16) :: q
  call random_seed(size=n)
  seed = [(37*i, i=1,n)]
  call random_seed(put=seed)
  x = 0
  call random_number(x(1))
  call random_number(x(2:6:2))
  call random_number(y)
  call random_number(q)
  print '(i2,6f11.8,/,4f19.16,/,f37.34)', n, x, y, q
  call random_seed(get=seed)
  call random_number(x)
  print '(8i12)', seed
  call random_seed(put=seed)
  call random_number(x(6))
  print '(l2)', x(1) == x(6)
  call srand(42)
  n = irand()
  x(1) = rand()
  i = irand(1)
  print '(2i12,f11.8)', n, i, x(1)
end program
