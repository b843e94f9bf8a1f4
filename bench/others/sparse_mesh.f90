! Diffusion on an unstructured mesh: a flux along each edge goes to both of its nodes, then a fixed-width smoother.
program mesh
  implicit none
  integer, parameter :: dp = kind(1.0d0), width = 6
  integer :: n, nedges, nsteps, step, e, i, k, a, b
  integer, allocatable :: ends(:,:), near(:,:)
  real(dp), allocatable :: weight(:), u(:), change(:), smooth(:)
  real(dp) :: flux, s, norm

  read (*,*) n, nsteps
  nedges = 3 * n
  allocate (ends(2,nedges), near(width,n), weight(nedges), u(n), change(n), smooth(n))
  do e = 1, nedges
    ends(1,e) = 1 + (e - 1) / 3
    ends(2,e) = 1 + mod(ends(1,e) + mod(e, 3) * 37 + mod(e, 11), n)
    weight(e) = 0.01_dp * (1 + mod(e, 5))
  end do
  do i = 1, n
    u(i) = mod(i, 23)
    near(:,i) = 1 + mod(i + (/ (k * k * mod(i, 13), k = 1, width) /), n)
  end do
  norm = 0.0_dp
  do step = 1, nsteps
    change = 0.0_dp
    !$omp parallel do private(a, b, flux) reduction(+:change)
    do e = 1, nedges
      a = ends(1,e)
      b = ends(2,e)
      flux = weight(e) * (u(b) - u(a))
      change(a) = change(a) + flux
      change(b) = change(b) - flux
    end do
    !$omp parallel do private(k, s)
    do i = 1, n
      s = 0.0_dp
      do k = 1, width
        s = s + u(near(k,i))
      end do
      smooth(i) = s / width
    end do
    !$omp parallel do reduction(+:norm)
    do i = 1, n
      u(i) = 0.9_dp * u(i) + 0.09_dp * smooth(i) + change(i) + 0.01_dp * mod(i + step, 5)
      norm = norm + change(i)**2
    end do
  end do
  write (*,'(2es22.14)') norm, sum(u**2)
end program mesh
