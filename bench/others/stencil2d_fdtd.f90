! Electromagnetic waves on a staggered grid in single precision, with a soft source and absorbing edges.
module fields
  implicit none
  type grid
    integer :: nx, ny
    real, allocatable :: ez(:,:), hx(:,:), hy(:,:), loss(:,:)
  end type grid
contains
  subroutine magnetic(g)
    type(grid), intent(inout) :: g
    integer :: i, j
    !$omp parallel do private(i)
    do j = 1, g%ny - 1
      do i = 1, g%nx - 1
        g%hx(i,j) = g%hx(i,j) - 0.5 * (g%ez(i,j+1) - g%ez(i,j))
        g%hy(i,j) = g%hy(i,j) + 0.5 * (g%ez(i+1,j) - g%ez(i,j))
      end do
    end do
  end subroutine magnetic

  subroutine electric(g)
    type(grid), intent(inout) :: g
    integer :: i, j
    !$omp parallel do private(i)
    do j = 2, g%ny - 1
      do i = 2, g%nx - 1
        g%ez(i,j) = (g%loss(i,j) * g%ez(i,j)) + 0.5 * (g%hy(i,j) - g%hy(i-1,j) - g%hx(i,j) + g%hx(i,j-1))
      end do
    end do
    g%ez(1,:) = 0.5 * g%ez(2,:)
    g%ez(g%nx,:) = 0.5 * g%ez(g%nx-1,:)
    g%ez(:,1) = 0.5 * g%ez(:,2)
    g%ez(:,g%ny) = 0.5 * g%ez(:,g%ny-1)
  end subroutine electric
end module fields

program fdtd
  use fields
  implicit none
  type(grid) :: g
  integer :: nsteps, step, i, j

  read (*,*) g%nx, g%ny, nsteps
  allocate (g%ez(g%nx,g%ny), g%hx(g%nx,g%ny), g%hy(g%nx,g%ny), g%loss(g%nx,g%ny))
  do j = 1, g%ny
    do i = 1, g%nx
      g%ez(i,j) = mod(i + 3*j, 11) / 8.0
      g%loss(i,j) = 1.0 - mod(i/7 + j/5, 4) / 256.0
    end do
  end do
  g%hx = 0.0
  g%hy = 0.0
  do step = 1, nsteps
    call magnetic(g)
    call electric(g)
    g%ez(g%nx/2,g%ny/3) = g%ez(g%nx/2,g%ny/3) + mod(step, 16) / 16.0 - 0.5
  end do
  write (*,'(2es12.4)') sum(dble(g%ez)**2), sum(dble(g%hx)**2)
end program fdtd
