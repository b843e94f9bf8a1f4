! flags: -fopenmp
! A thread whose iterations store nothing must not write back the value that it saw when it began.
module flags
  integer :: in_module = 0
end module

subroutine search(a, n, found)
  use flags
  integer :: n, a(n), found, i
  !$omp parallel num_threads(2)
  ! The second thread finds its match while the first is still scanning.
  !$omp do schedule(static, n - 1)
  do i = 1, n
    if (a(i) == 7) found = i
    if (a(i) == 7) in_module = i
  end do
  !$omp end parallel
end

use flags
integer, parameter :: n = 3000000
integer :: a(n) = 0, found, round, lost
a(n) = 7
lost = 0
do round = 1, 40
  found = 0
  in_module = 0
  call search(a, n, found)
  if (found /= n .or. in_module /= n) lost = lost + 1
end do
print '(i0)', lost
end
