! Factorizations whose sweeps take a variable, or a bound, from the work on the pivot.
program main
  implicit none
  integer, parameter :: n = 180
  real(8) :: a(n, n), scale
  integer :: last(n), i, j, k
  call fill
  do k = 1, n
    scale = 1 / a(k, k)
    do j = k + 1, n
      do i = j, n
        a(i, j) = a(i, j) - a(i, k) * (a(j, k) * scale)
      end do
    end do
  end do
  print '(f0.3)', sum(a)
  call fill
  do k = 1, n
    a(k + 1:n, k) = a(k + 1:n, k) / a(k, k)
    do j = k + 1, last(k)
      do i = k + 1, n
        a(i, j) = a(i, j) - a(i, k) * a(k, j)
      end do
    end do
  end do
  print '(f0.3)', sum(a)
contains
  subroutine fill
    integer :: i, j
    forall (i = 1:n, j = 1:n) a(i, j) = mod(i * j, 17) + merge(900, 0, i == j)
    last = [(min(n, i + 60 + mod(i, 9)), i = 1, n)]
  end subroutine
end program
