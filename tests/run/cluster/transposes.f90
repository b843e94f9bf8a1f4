! ranks: 2 4 7
! Nests that only copy go straight to their owners; the last two do more, and must not.
program transposes
  implicit none
  integer, parameter :: n = 301, m = 203
  complex(8) :: a(n, m), b(m, n)
  real :: c(n, 5, m), d(m, 5, n), e(0:m + 1, 2*n)
  integer :: i, j, k
  !HPF$ DISTRIBUTE (*, BLOCK) :: a, b
  !HPF$ DISTRIBUTE c(*, *, CYCLIC(7))
  !HPF$ DISTRIBUTE d(*, *, BLOCK)
  !HPF$ DISTRIBUTE e(BLOCK, BLOCK)
  forall (i = 1:n, j = 1:m) a(i, j) = cmplx(i, j*j, 8)
  forall (i = 1:n, j = 1:m, k = 1:5) c(i, k, j) = mod(i + 3*j + k, 11)
  e = 0
  print *, nint(a(2, 3)%im)
  b = transpose(a)
  print *, nint(real(sum(b(::2, ::3)))), nint(b(200, 1)%im)
  forall (i = 1:n, j = 1:m, k = 1:5) d(m + 1 - j, k, n + 1 - i) = c(i, k, j)
  print *, nint(d(3, 2, 7)), nint(sum(d(::3, 4, ::2)))
  e(1:m, ::2) = transpose(c(:, 2, :))
  print *, nint(e(77, 301)), nint(sum(e(::3, ::7)))
  a = transpose(cmplx(b%im, b%re, 8))
  print *, nint(a(300, 2)%re), nint(sum(a(::5, :)%im))
  forall (i = 1:n, j = 1:m, mod(i + j, 3) == 0) b(j, i) = a(i, j)
  print *, nint(sum(b(:, ::4)%re))
end
