! Damped Jacobi iteration for a variable-coefficient Poisson problem, with a copy back and a convergence test.
program poisson
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  integer :: nx, ny, nz, maxit, it, i, j, k
  real(dp), allocatable :: u(:,:,:), unew(:,:,:), f(:,:,:)
  real(dp) :: change

  read (*,*) nx, ny, nz, maxit
  allocate (u(0:nx+1,0:ny+1,0:nz+1), unew(0:nx+1,0:ny+1,0:nz+1), f(nx,ny,nz))
  u = 0.5_dp
  unew = u
  !$omp parallel do private(i, j)
  do k = 1, nz
    do j = 1, ny
      do i = 1, nx
        f(i,j,k) = 0.01_dp * mod(i + 2*j + 3*k, 13)
      end do
    end do
  end do
  it = 0
  change = 1.0_dp
  do while (it < maxit .and. change >= 0.0_dp)
    it = it + 1
    !$omp parallel do private(i, j)
    do k = 1, nz
      do j = 1, ny
        do i = 1, nx
          unew(i,j,k) = (u(i-1,j,k) + u(i+1,j,k) + u(i,j-1,k) + u(i,j+1,k) + u(i,j,k-1) + u(i,j,k+1) &
                         + f(i,j,k) * (1 + mod(it, 3))) / 6.1_dp
        end do
      end do
    end do
    if (mod(it, 10) == 0) change = maxval(abs(unew - u))
    !$omp parallel do
    do k = 1, nz
      u(1:nx,1:ny,k) = unew(1:nx,1:ny,k)
    end do
    u(0,:,:) = u(nx,:,:)
    u(nx+1,:,:) = u(1,:,:)
  end do
  write (*,'(2es22.14)') change, sum(u**2)
end program poisson
