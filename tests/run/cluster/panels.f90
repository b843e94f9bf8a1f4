! ranks: 2 6
! A factorization fetches a panel from its pivot's row down. Gauss-Jordan elimination needs the rows above too.
program panels
  implicit none
  integer, parameter :: n = 330
  real(8) :: a(n, n), b(n, n), t
  integer :: i, j, k, p
  !HPF$ DISTRIBUTE (*, CYCLIC) :: a, b
  forall (i = 1:n, j = 1:n) a(i, j) = mod(i*j + 3*i, 23)/23d0 + merge(n, 0, i == n + 1 - j)
  forall (i = 1:n, j = 1:n) b(i, j) = mod(i*j + 3*i, 23)/23d0 + merge(n, 0, i == j)
  do k = 1, n - 1
    p = k
    do i = k + 1, n
      if (abs(a(i, k)) > abs(a(p, k))) p = i
    end do
    do j = k, n
      t = a(k, j)
      a(k, j) = a(p, j)
      a(p, j) = t
    end do
    a(k + 1:, k) = a(k + 1:, k)/a(k, k)
    do j = k + 1, n
      a(k + 1:, j) = a(k + 1:, j) - a(k + 1:, k)*a(k, j)
    end do
  end do
  do k = 1, n - 1
    b(k + 1:, k) = b(k + 1:, k)/b(k, k)
    b(:k - 1, k) = b(:k - 1, k)/b(k, k)
    do j = k + 1, n
      t = b(k, j)
      b(:, j) = b(:, j) - b(:, k)*t
      b(k, j) = t
    end do
  end do
  print '(4f16.6)', sum(a), a(n - 3, n - 5), sum(b), b(2, n - 1)
end
