subroutine misplaced(n, a)
  real :: a(n)
  do i = 1, n
    a(i) = 0
    !$farro independent   !~ error: just before a counted DO loop
  end do
  do i = 1, n
    a(i) = 1
  end do
end subroutine
