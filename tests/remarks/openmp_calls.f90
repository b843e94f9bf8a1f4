! flags: -fopenmp
! A call that cannot wait for other threads does not hinder a loop in a region.
subroutine halve(x)
  real :: x
  x = x / 2
end subroutine

program openmp_calls
  real :: a(1000)
  a = 2
  !$omp parallel
  !$omp do
  do i = 1, size(a)   !~ vectorized
    call halve(a(i))
  end do
  !$omp end parallel
  print '(f6.1)', sum(a)
end program
