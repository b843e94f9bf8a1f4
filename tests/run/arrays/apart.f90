! Each statement is compared with the same one reading from a copy. In the twins the ranges touch, so they need a temporary.
implicit none
integer :: a(7, 7), b(7, 7), old(7, 7), i, j, k, n
n = 7
do k = 1, 3
  call start
  forall (i = k+1:n, j = k+1:n) a(i, j) = a(i, j) - a(i, k)*a(k, j)
  forall (i = k+1:n, j = k+1:n) b(i, j) = old(i, j) - old(i, k)*old(k, j)
  call compare
  forall (i = k:n, j = k:n) a(i, j) = a(i, j) - a(i, k)*a(k, j)
  forall (i = k:n, j = k:n) b(i, j) = old(i, j) - old(i, k)*old(k, j)
  call compare
  forall (i = k-1:1:-1, j = 1:n) a(i, j) = a(k, n+1-j)
  forall (i = k-1:1:-1, j = 1:n) b(i, j) = old(k, n+1-j)
  call compare
  forall (i = k:1:-1, j = 1:n) a(i, j) = a(k, n+1-j)
  forall (i = k:1:-1, j = 1:n) b(i, j) = old(k, n+1-j)
  call compare
  a(k+1:2*k, :) = 2*a(k:1:-1, n:1:-1)
  b(k+1:2*k, :) = 2*old(k:1:-1, n:1:-1)
  call compare
  a(k+1:2*k+1, :) = 2*a(1:k+1, n:1:-1)
  b(k+1:2*k+1, :) = 2*old(1:k+1, n:1:-1)
  call compare
  a(k+1:, 2) = a(:n-k, 2)
  b(k+1:, 2) = old(:n-k, 2)
  call compare
  a(:, :n-k) = a(:, k+1:)
  b(:, :n-k) = old(:, k+1:)
  call compare
  print *
end do
contains
subroutine start
  a = reshape([(mod(i*i, 31), i = 1, 49)], [7, 7])
  b = a
  old = a
end subroutine
subroutine compare
  write (*, '(l2)', advance='no') all(a == b)
  call start
end subroutine
end
