! Heat spreads from the hot edge of a square plate. The source is plain serial Fortran:
! `farro --explain examples/heat.f90` shows which loops get threads and vectors.
program heat
  implicit none
  integer, parameter :: dp = kind(1.0d0), n = 400, steps = 500
  real(dp), allocatable :: t(:,:), next(:,:)
  integer :: step

  allocate (t(0:n+1, 0:n+1), next(0:n+1, 0:n+1))
  t = 0
  t(:, 0) = 100
  next = t

  do step = 1, steps
    call relax(t, next)
    call relax(next, t)
  end do

  print '(a, f8.4)', 'mean temperature:      ', sum(t(1:n, 1:n)) / n**2
  print '(a, f8.4)', '20 cells from the edge:', t(n/2, 20)

contains

  subroutine relax(old, new)
    real(dp), intent(in) :: old(0:n+1, 0:n+1)
    real(dp), intent(inout) :: new(0:n+1, 0:n+1)
    integer :: i, j
    do j = 1, n
      do i = 1, n
        new(i, j) = 0.25_dp * (old(i-1, j) + old(i+1, j) + old(i, j-1) + old(i, j+1))
      end do
    end do
  end subroutine

end program
