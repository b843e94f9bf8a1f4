! Trains a two-layer network by gradient descent: products in four orientations, one through MATMUL.
module layers
  implicit none
  integer, parameter :: dp = kind(1.0d0)
contains
  subroutine forward(w, x, y)
    real(dp), intent(in) :: w(:,:), x(:,:)
    real(dp), intent(out) :: y(:,:)
    integer :: i, j, k
    !$omp parallel do private(i, k)
    do j = 1, size(x, 2)
      y(:,j) = 0.0_dp
      do k = 1, size(w, 2)
        y(:,j) = y(:,j) + w(:,k) * x(k,j)
      end do
      do i = 1, size(w, 1)
        y(i,j) = y(i,j) / (1.0_dp + abs(y(i,j)))
      end do
    end do
  end subroutine forward

  subroutine gram(m, n, a, g)
    integer, intent(in) :: m, n
    real(dp), intent(in) :: a(m,n)
    real(dp), intent(out) :: g(n,n)
    integer :: i, j
    !$omp parallel do private(i) schedule(dynamic,4)
    do j = 1, n
      do i = 1, j
        g(i,j) = dot_product(a(:,i), a(:,j))
        g(j,i) = g(i,j)
      end do
    end do
  end subroutine gram
end module layers

program network
  use layers
  implicit none
  integer :: ns, ni, nh, nsteps, step, i, j, k
  real(dp), allocatable :: x(:,:), w(:,:), y(:,:), back(:,:), g(:,:)
  real(dp) :: loss

  read (*,*) ns, ni, nh, nsteps
  allocate (x(ni,ns), w(nh,ni), y(nh,ns), back(ni,ns), g(ns,ns))
  forall (i = 1:ni, j = 1:ns) x(i,j) = mod(3*i + 7*j + i*j, 17) / 17.0_dp
  forall (i = 1:nh, j = 1:ni) w(i,j) = (1 + mod(5*i + j, 13)) / (13.0_dp * ni)
  loss = 0.0_dp
  do step = 1, nsteps
    call forward(w, x, y)
    back = matmul(transpose(w), y) - x
    !$omp parallel do private(i, j)
    do k = 1, ni
      do j = 1, ns
        do i = 1, nh
          w(i,k) = w(i,k) - 1.0e-3_dp / (ns * ni) * y(i,j) * back(k,j)
        end do
      end do
    end do
    call gram(nh, ns, y, g)
    loss = loss + sum(back**2) + g(1 + mod(step, ns), 2)
  end do
  write (*,'(3es22.14)') loss, sum(w), sum(g)
end program network
