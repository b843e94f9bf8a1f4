! Solves a banded system by conjugate gradients. It has no directives: `--cluster` cuts every array into blocks of rows,
! exchanges the edges of p before each product, and combines the dot products.
! ranks: 1 3
program banded_cg
  implicit none
  integer, parameter :: dp = kind(1d0), n = 200000, half = 5
  real(dp), allocatable :: band(:, :), x(:), r(:), p(:), q(:)
  real(dp) :: rho, previous, alpha
  integer :: i, k, step

  allocate (band(-half:half, n), x(n), r(n), q(n), p(1 - half:n + half))
  do i = 1, n
    do k = -half, half
      band(k, i) = -1/real(1 + abs(k), dp)
    end do
    band(0, i) = 3 + 0.5_dp*mod(i, 7)
    r(i) = 1 + mod(i, 3)
  end do
  x = 0
  p = 0
  p(1:n) = r
  rho = dot_product(r, r)
  do step = 1, 500
    do i = 1, n
      q(i) = dot_product(band(:, i), p(i - half:i + half))
    end do
    alpha = rho/dot_product(p(1:n), q)
    x = x + alpha*p(1:n)
    r = r - alpha*q
    previous = rho
    rho = dot_product(r, r)
    if (rho < 1e-14_dp) exit
    p(1:n) = r + rho/previous*p(1:n)
  end do
  print '(a, i0, a, f9.6)', 'after ', step, ' steps the mean of x is', sum(x)/n
end program banded_cg
