! Reductions with and without DIM, MASK and BACK, on empty arrays, NaNs and strings.
program reductions
  implicit none
  integer :: a(3,4), dim
  real :: zero, x(5)
  character(3) :: s(4) = ['bb ', 'abc', 'c  ', 'c  ']
  a = reshape([3, -1, 4, 1, -5, 9, 2, 9, -5, 3, 5, 8], shape(a))
  print '(20i7)', sum(a), product(a, a > 2), maxval(a), minval(a, a > 0), count(a > 2), iall(a), iany(a), iparity(a)
  print '(20i3)', maxloc(a), maxloc(a, back=.true.), minloc(a, a > 0), findloc(a, 3), findloc(a, 3, back=.true.), findloc(a, 7)
  print '(20i4)', sum(a, 1), sum(a, 2, a > 0), maxval(a, 2), minloc(a, 1), maxloc(a, 2, a < 9), count(a > 0, 2)
  do dim = 1, 2
    print '(30i4)', sum(a, dim), minval(a, dim), maxloc(a, dim), findloc(a, 9, dim), count(a < 0, dim)
    print '(20l2)', all(a > 0, dim), any(a > 8, dim), parity(a > 0, dim)
  end do
  print '(6i12)', sum(a(:, 2:1)), product(a(:, 2:1)), maxval(a(:, 2:1)), minval(a, .false.), maxloc(a(:, 2:1))
  print '(4l2)', all(a(:, 2:1) > 99), any(a(:, 2:1) > 0), all(a > -9), any(a == 7)
  zero = a(1,1) - 3
  x = [zero/zero, 2.0, -1/zero, 2.0, zero/zero]
  print '(6es11.3)', maxval(x), minval(x), maxval(x(1:1)), maxval(x(2:1)), maxval(x(3:3)), minval(x, x > 5)
  print '(6i3)', maxloc(x), maxloc(x, back=.true.), minloc(x), maxloc(x(1:1)), maxloc(x(3:3)), maxloc(x, x /= x)
  print '(2a4,3i3)', maxval(s), minval(s, s > 'b'), maxloc(s), minloc(s), findloc(s, 'c', back=.true.)
  print '(5es11.3)', norm2(real(a)), norm2(a(:, 1)*1e30), norm2(a*1d200, 2)*1d-200
  print '(i4,2f7.1,l2)', dot_product(a(:, 1), a(:, 2)), dot_product(cmplx(a(:, 1), 1), cmplx(2, a(:, 2))), &
    dot_product(a(:, 1) < 0, a(:, 2) < 0)
  call optional(a)
  call optional(a, a > 3)
  a(1, :) = sum(a, 1)
  a(:, 4) = maxval(a, 2) - sum(a)
  print '(12i4)', a
contains
  subroutine optional(a, mask)
    integer :: a(:,:)
    logical, optional :: mask(:,:)
    print '(7i4)', sum(a, mask), minloc(a, mask=mask), sum(a, 1, mask)
  end subroutine
end program
