! flags: -fopenmp
module extremes
  implicit none
  private
  public :: best, point, operator(+)
  type best
    real :: value = -huge(1.0)
    integer :: at = 0
  end type
  type point
    real(8) :: x, y
  end type
  interface operator(+)
    module procedure add
  end interface
  !$omp declare reduction(+ : point : omp_out = omp_out + omp_in) initializer(omp_priv = point(0, 0))
contains
  elemental type(point) function add(a, b)
    type(point), intent(in) :: a, b
    add = point(a%x + b%x, a%y + b%y)
  end function
end module
program declared
  use extremes, only: best, point, operator(+)
  implicit none
  !$omp declare reduction(top : best : keep_better(omp_out, omp_in))
  !$omp declare reduction(.larger. : integer, real(8) : omp_out = max(omp_out, omp_in)) initializer(omp_priv = omp_orig)
  !$omp declare reduction(plus : integer : omp_out = omp_out + omp_in)
  interface operator(.larger.)
  end interface
  interface
    subroutine keep_better(kept, other)
      import
      type(best) :: kept, other
    end subroutine
  end interface
  type(point) :: p, bins(0:2)
  type(best) :: b
  integer :: i, k, count
  real(8) :: r
  p = point(1, 2)
  bins = point(0, 1)
  k = -500
  r = -500
  count = 7
  !$omp parallel do num_threads(3) reduction(+:p, bins) reduction(top:b) reduction(.larger.:k, r) reduction(plus:count)
  do i = 1, 100
    p = p + point(i, 1)
    bins(mod(i, 3)) = bins(mod(i, 3)) + point(1, 0)
    if (mod(37*i, 101) > b%value) b = best(mod(37*i, 101), i)
    k = max(k, -i)
    r = max(r, -2d0*i)
    count = count + 1
  end do
  print '(8f7.1)', p, bins
  print '(f6.1, 3i5, f6.1)', b, k, count, r
end program
subroutine keep_better(kept, other)
  use extremes
  type(best) :: kept, other
  if (other%value > kept%value) kept = other
end subroutine
