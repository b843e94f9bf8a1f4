subroutine shifts(a, b, n, k)
  integer :: n, k, i
  real :: a(*), b(n)
  do i = 1, n
    b(i) = a(i + 1)
  end do
  do i = 3, n
    a(i) = a(i - 2) + b(i)
  end do
  do i = 1, n
    a(i) = a(i + k)
  end do
end subroutine
