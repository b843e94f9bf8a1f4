! Implicit diffusion in three dimensions, split by direction; each sweep eliminates in place along its own axis.
program split
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  integer :: nx, ny, nz, nsteps, step, i, j, k
  real(dp), allocatable :: u(:,:,:), d(:,:,:)
  real(dp) :: w(1024), m

  read (*,*) nx, ny, nz, nsteps
  allocate (u(nx,ny,nz), d(nx,ny,nz))
  forall (i = 1:nx, j = 1:ny, k = 1:nz)
    u(i,j,k) = 1 + mod(i + 2*j + 5*k, 9)
    d(i,j,k) = 0.1_dp + 0.05_dp * mod(3*i + j + k, 7)
  end forall
  do step = 1, nsteps
    !$omp parallel do private(i, j, w, m)
    do k = 1, nz
      do j = 1, ny
        w(1) = 0.0_dp
        do i = 2, nx
          m = 1.0_dp / (1.0_dp + d(i,j,k) * (2.0_dp - w(i-1)))
          w(i) = d(i,j,k) * m
          u(i,j,k) = (u(i,j,k) + d(i,j,k) * u(i-1,j,k)) * m
        end do
        do i = nx - 1, 2, -1
          u(i,j,k) = u(i,j,k) + w(i) * u(i+1,j,k)
        end do
      end do
      do i = 1, nx
        call line(u(i,:,k), d(i,:,k))
      end do
    end do
    !$omp parallel do private(i)
    do j = 1, ny
      do i = 1, nx
        call line(u(i,j,:), d(i,j,:))
      end do
    end do
  end do
  write (*,'(2es22.14)') sum(u * d), sum(u**2)
contains
  subroutine line(x, c)
    real(dp), intent(inout) :: x(:)
    real(dp), intent(in) :: c(:)
    real(dp) :: g(size(x)), m
    integer :: i
    g(1) = 0.0_dp
    do i = 2, size(x)
      m = 1.0_dp / (1.0_dp + c(i) * (2.0_dp - g(i-1)))
      g(i) = c(i) * m
      x(i) = (x(i) + c(i) * x(i-1)) * m
    end do
    do i = size(x) - 1, 2, -1
      x(i) = x(i) + g(i) * x(i+1)
    end do
  end subroutine line
end program split
