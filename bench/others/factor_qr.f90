! Least squares by modified Gram-Schmidt orthogonalization, with rows reweighted by the last residual.
program leastsquares
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  integer :: m, n, npass, pass, i, j, k
  real(dp), allocatable :: q(:,:), r(:,:), weight(:)
  real(dp) :: s

  read (*,*) m, n, npass
  allocate (q(m,n), r(n,n), weight(m))
  weight = 1.0_dp
  r = 0.0_dp
  do pass = 1, npass
    do j = 1, n
      do i = 1, m
        q(i,j) = weight(i) * 0.02_dp * mod(3*i + 5*j + i*j, 23)
      end do
      q(j,j) = q(j,j) + 9.0_dp
    end do
    do k = 1, n
      r(k,k) = sqrt(sum(q(:,k)**2))
      q(:,k) = q(:,k) / r(k,k)
      !$omp parallel do private(i, s) if(m * (n - k) > 20000)
      do j = k + 1, n
        s = 0.0_dp
        !$omp simd reduction(+:s)
        do i = 1, m
          s = s + q(i,k) * q(i,j)
        end do
        r(k,j) = s
        do i = 1, m
          q(i,j) = q(i,j) - s * q(i,k)
        end do
      end do
    end do
    weight = 1.0_dp + q(:,n)**2
  end do
  write (*,'(2es22.14)') sum(abs(q)), sum(abs(r))
end program leastsquares
