! Lennard-Jones atoms in a periodic box. Each pair is visited once, and pushes both of its atoms.
program argon
  implicit none
  integer, parameter :: dp = kind(1.0d0)
  integer :: side, n, nsteps, step, i, j
  real(dp), allocatable :: r(:,:), v(:,:), f(:,:)
  real(dp) :: box, d(3), r2, s6, push, energy, total, cut2

  read (*,*) side, nsteps
  n = side**3
  box = 1.15_dp * side
  cut2 = (0.45_dp * box)**2
  allocate (r(3,n), v(3,n), f(3,n))
  do i = 1, n
    r(:,i) = 1.15_dp * (/ mod(i, side), mod(i / side, side), mod(i / side**2, side) /) + 0.01_dp * mod(i, 7)
    v(:,i) = 0.01_dp * (/ mod(i, 3) - 1, mod(i, 5) - 2, mod(i, 7) - 3 /)
  end do
  total = 0.0_dp
  do step = 1, nsteps
    f = 0.0_dp
    energy = 0.0_dp
    !$omp parallel do private(j, d, r2, s6, push) reduction(+:f, energy) schedule(static,8)
    do i = 1, n - 1
      do j = i + 1, n
        d = r(:,i) - r(:,j)
        d = d - box * anint(d / box)
        r2 = sum(d**2)
        if (r2 < cut2) then
          s6 = 1.0_dp / r2**3
          push = 24.0_dp * s6 * (2.0_dp * s6 - 1.0_dp) / r2
          f(:,i) = f(:,i) + push * d
          f(:,j) = f(:,j) - push * d
          energy = energy + 4.0_dp * s6 * (s6 - 1.0_dp)
        end if
      end do
    end do
    v = 0.99_dp * v + 1.0e-4_dp * f
    r = r + 1.0e-3_dp * v
    total = total + energy
  end do
  write (*,'(3es22.14)') total, sum(v**2), sum(r**2)
end program argon
