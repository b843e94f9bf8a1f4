! Successive over-relaxation in natural order on a plane, with the residual summed in the same sweep.
program sor
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  integer :: nx, ny, nsweeps, sweep, i, j
  real(dp), allocatable :: u(:,:), f(:,:)
  real(dp) :: r, total

  read (*,*) nx, ny, nsweeps
  allocate (u(0:nx+1,0:ny+1), f(nx,ny))
  u = 1.0_dp
  forall (i = 1:nx, j = 1:ny) f(i,j) = 0.01_dp * mod(i + 3*j, 17)
  total = 0.0_dp
  do sweep = 1, nsweeps
    do j = 1, ny
      do i = 1, nx
        r = f(i,j) + u(i-1,j) + u(i+1,j) + u(i,j-1) + u(i,j+1) - 4.1_dp * u(i,j)
        u(i,j) = u(i,j) + 0.35_dp * r
        total = total + r * r
      end do
    end do
    u(0,:) = 1.0_dp + 0.1_dp * mod(sweep, 4)
  end do
  write (*,'(2es22.14)') total, sum(u**2)
end program sor
