! Local alignment of two sequences by dynamic programming; each score mutates the next pair.
program align
  implicit none
  integer, parameter :: block = 256
  integer :: m, n, nrounds, round, i, j, ib, jb, best, total
  integer, allocatable :: h(:,:), a(:), b(:)

  read (*,*) m, n, nrounds
  allocate (h(0:m,0:n), a(m), b(n))
  h = 0
  total = 0
  do round = 1, nrounds
    a = (/ (mod(i / 3 + mod(i * 7 + total, 11), 4), i = 1, m) /)
    b = (/ (mod(j / 2 + mod(j * 5, 13), 4), j = 1, n) /)
    best = 0
    call fill
    total = mod(total * 31 + best + h(m/2,n/2), 100003)
  end do
  write (*,'(2i12)') total, sum(h(:,n))
contains
  subroutine fill
    integer :: i, j, score
    do j = 1, n
      do i = 1, m
        score = merge(3, -2, a(i) == b(j))
        h(i,j) = max(0, h(i-1,j-1) + score, h(i-1,j) - 2, h(i,j-1) - 2)
        best = max(best, h(i,j))
      end do
    end do
  end subroutine fill
end program align
