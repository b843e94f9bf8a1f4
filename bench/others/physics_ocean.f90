! Ocean columns with light, plankton and an iterated carbonate balance, on a longitude-latitude grid.
module biology
  implicit none
  integer, parameter :: dp = kind(1.0d0), maxlev = 60
  real(dp) :: light(maxlev), growth(maxlev)
  !$omp threadprivate(light, growth)
contains
  pure real(dp) function acidity(carbon, temp) result(h)
    real(dp), intent(in) :: carbon, temp
    real(dp) :: k1, misfit
    integer :: it
    k1 = exp(-0.5_dp + 0.02_dp * temp)
    h = 0.5_dp
    do it = 1, 20
      misfit = h * (h + k1) - k1 * carbon
      h = h - misfit / (2.0_dp * h + k1)
      if (abs(misfit) < 1.0e-9_dp) exit
    end do
  end function acidity

  subroutine column(nz, sun, temp, plank, food, export)
    integer, intent(in) :: nz
    real(dp), intent(in) :: sun, temp(nz)
    real(dp), intent(inout) :: plank(nz), food(nz)
    real(dp), intent(out) :: export
    integer :: k
    light(1) = sun
    do k = 2, nz
      light(k) = light(k-1) * exp(-0.04_dp - 0.1_dp * plank(k-1)**0.6_dp)
    end do
    do k = 1, nz
      growth(k) = 0.1_dp * 1.066_dp**temp(k) * tanh(light(k)) * food(k) / (0.5_dp + food(k))
    end do
    export = 0.0_dp
    do k = 1, nz
      food(k) = food(k) - 0.1_dp * growth(k) * plank(k) + 0.2_dp * export + 0.01_dp * (1.0_dp - food(k))
      export = 0.8_dp * export + 0.02_dp * plank(k)**2 * acidity(food(k), temp(k))
      plank(k) = plank(k) * (1.0_dp + 0.1_dp * growth(k) - 0.02_dp * plank(k))
    end do
  end subroutine column
end module biology

program ocean
  use biology
  implicit none
  integer :: nx, ny, nz, nsteps, step, i, j, k
  real(dp), allocatable :: temp(:,:,:), plank(:,:,:), food(:,:,:)
  real(dp) :: t(maxlev), p(maxlev), f(maxlev), export, buried

  read (*,*) nx, ny, nz, nsteps
  allocate (temp(nx,ny,nz), plank(nx,ny,nz), food(nx,ny,nz))
  forall (i = 1:nx, j = 1:ny, k = 1:nz) temp(i,j,k) = 25.0_dp - 0.4_dp * k + 0.1_dp * mod(i + 3*j, 19)
  plank = 0.3_dp
  food = 1.5_dp
  buried = 0.0_dp
  do step = 1, nsteps
    !$omp parallel do private(i, t, p, f, export) reduction(+:buried)
    do j = 1, ny
      do i = 1, nx
        if (mod(i / 4 + j / 3, 9) == 0) cycle
        t(1:nz) = temp(i,j,:)
        p(1:nz) = plank(i,j,:)
        f(1:nz) = food(i,j,:)
        call column(nz, 1.5_dp + sin(0.1_dp * step + 0.05_dp * i), t, p, f, export)
        plank(i,j,:) = p(1:nz)
        food(i,j,:) = f(1:nz)
        buried = buried + export
      end do
    end do
  end do
  write (*,'(3es22.14)') buried, sum(plank), sum(food)
end program ocean
