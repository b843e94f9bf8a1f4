subroutine promises(n, a, k)
  implicit none
  integer :: n, i, k(n)
  real :: a(n)
  !$farro independant   !~ error: did you mean `independent`
  !$farro private(b)   !~ error: cannot find the variable `b`
  !$farro range(a, 1, 2)   !~ error: expected an array of INTEGER
  !$farro range(k, 1, n)   !~ error: expected a constant
  !$farro no_overlap(a)   !~ error: no_overlap(first, second, ...)
  !$farro independent, pure(a)   !~ error: not a specific procedure
  !dir$ anything at all
  do i = 1, n
    a(k(i)) = 0
  end do
end subroutine
