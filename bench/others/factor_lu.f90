! Solves dense systems by Gaussian elimination with partial pivoting; each solution changes the next matrix.
module gauss
  implicit none
  integer, parameter :: dp = kind(1.0d0)
contains
  subroutine factor(a, pivot)
    real(dp), intent(inout) :: a(:,:)
    integer, intent(out) :: pivot(:)
    integer :: n, i, j, k, p
    real(dp) :: t
    n = size(a, 1)
    do k = 1, n
      p = k
      do i = k + 1, n
        if (abs(a(i,k)) > abs(a(p,k))) p = i
      end do
      pivot(k) = p
      if (p /= k) then
        do j = 1, n
          t = a(k,j)
          a(k,j) = a(p,j)
          a(p,j) = t
        end do
      end if
      a(k+1:n,k) = a(k+1:n,k) / a(k,k)
      !$omp parallel do private(i, t) if(n - k > 100)
      do j = k + 1, n
        t = a(k,j)
        do i = k + 1, n
          a(i,j) = a(i,j) - a(i,k) * t
        end do
      end do
    end do
  end subroutine factor
end module gauss

program solver
  use gauss
  implicit none
  integer :: n, npass, pass, i, j
  integer, allocatable :: pivot(:)
  real(dp), allocatable :: a(:,:), x(:)
  real(dp) :: t

  read (*,*) n, npass
  allocate (a(n,n), x(n), pivot(n))
  x = 1.0_dp
  do pass = 1, npass
    !$omp parallel do private(i)
    do j = 1, n
      do i = 1, n
        a(i,j) = 1.0_dp / (1 + abs(i - j))**2
      end do
      a(1 + mod(j + 4, n),j) = 6.0_dp + x(j)**2
    end do
    call factor(a, pivot)
    do i = 1, n
      x(i) = 1 + mod(i + pass, 7)
    end do
    do i = 1, n
      t = x(i)
      x(i) = x(pivot(i))
      x(pivot(i)) = t
    end do
    do j = 1, n
      x(j+1:n) = x(j+1:n) - a(j+1:n,j) * x(j)
    end do
    do j = n, 1, -1
      x(j) = x(j) / a(j,j)
      x(1:j-1) = x(1:j-1) - a(1:j-1,j) * x(j)
    end do
  end do
  write (*,'(2es22.14,i12)') sum(x**2), sum(abs(a)), sum(pivot)
end program solver
