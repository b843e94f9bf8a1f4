! flags: -fopenmp
subroutine leaving(n, a, flag)
  integer :: n, i
  real :: a(n), s
  logical :: flag
  !$omp parallel do reduction(+:flag)   !~ error: that `+` can reduce
  do i = 1, n
    if (a(i) < 0) exit   !~ error: would leave an OpenMP construct
    if (a(i) > 1) cycle
  end do
  !$omp parallel reduction(avg:s)   !~ error: expected one of
  if (n < 0) return   !~ error: would leave an OpenMP construct
  if (n > 9) goto 10   !~ error: would leave an OpenMP construct
  !$omp end parallel
10 continue
end subroutine

subroutine unlisted(n, a)
  integer :: n, i, k
  real :: a(n), s
  !$omp parallel do default(none) shared(n, a)
  do i = 1, n
    a(i) = s   !~ warning: `s` is in no clause
    call later(n, a)
  end do
  !$omp parallel do lastprivate(conditional: k)   !~ error: a conditional LASTPRIVATE
  do i = 1, n
    if (a(i) > 0) k = i
  end do
contains
  subroutine later(m, b)
    integer :: m
    real :: b(m)
  end subroutine
end subroutine

subroutine cancellation
  integer :: i
  !$omp cancel do   !~ error: must be DO
  !$omp parallel proc_bind(near)   !~ error: PROC_BIND takes one of
  !$omp end parallel
  !$omp parallel do ordered
  do i = 1, 2
    !$omp cancel do   !~ error: ORDERED loop cannot be cancelled
    !$omp cancel parallel   !~ error: must be PARALLEL
    !$omp cancellation point   !~ error: the construct to cancel
  end do
end
