! Gray-Scott reaction and diffusion on a periodic grid, written with whole-array operations.
program grayscott
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  integer :: nx, ny, nsteps, step, i, j
  real(dp), allocatable :: u(:,:), v(:,:), react(:,:), feed(:,:)
  real(dp) :: mass, peak

  read (*,*) nx, ny, nsteps
  allocate (u(nx,ny), v(nx,ny), react(nx,ny), feed(nx,ny))
  forall (i = 1:nx, j = 1:ny)
    u(i,j) = 0.6_dp + 0.02_dp * mod(i/3 + j/4, 9)
    v(i,j) = 0.1_dp + 0.02_dp * mod(i/5 + 2*(j/3), 7)
  end forall
  feed = 0.09_dp + 0.01_dp * spread((/ (mod(i, 4), i = 1, nx) /), 2, ny)
  mass = 0.0_dp
  peak = 0.0_dp
  do step = 1, nsteps
    !$omp parallel workshare
    react = u * v**2
    u = u + 0.16_dp * (cshift(u, 1, 1) + cshift(u, -1, 1) + cshift(u, 1, 2) + cshift(u, -1, 2) - 4 * u) &
        - react + feed * (1 - u)
    v = v + 0.08_dp * (eoshift(v, 1, 0.1_dp, 1) + eoshift(v, -1, 0.1_dp, 1) + cshift(v, 1, 2) + cshift(v, -1, 2) &
        - 4 * v) + react - (feed + 0.01_dp) * v
    where (v > 0.6_dp) v = 0.6_dp
    u(2:nx-1,2:ny-1) = u(2:nx-1,2:ny-1) + 0.01_dp * (v(3:nx,2:ny-1) - v(1:nx-2,2:ny-1))
    !$omp end parallel workshare
    if (mod(step, 10) == 0) then
      mass = mass + sum(v, mask=u < 0.7_dp) / size(v)
      peak = peak + maxval(sum(u, dim=2))
    end if
  end do
  write (*,'(4es22.14)') sum(u * feed), sum(v * u), mass, peak
end program grayscott
