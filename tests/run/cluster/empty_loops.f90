! ranks: 2 3 5
! Nests whose inner loops run no iteration, beside statements that do run.
program empty_loops
  implicit none
  integer, parameter :: n = 300
  integer :: a(n, n), b(n, n), edge(n), i, j, m
!HPF$ DISTRIBUTE a(BLOCK, BLOCK)
!HPF$ DISTRIBUTE b(*, CYCLIC)

  forall (i = 1:n, j = 1:n) a(i, j) = mod(i*j, 89)
  forall (i = 1:n, j = 1:n) b(i, j) = mod(i + j, 7)
  do m = 2, -1, -1
    do j = 1, n
      edge(j) = b(n, j) + m
      do i = 1, m*100
        a(i, j) = b(i, n + 1 - j) + m
      end do
    end do
    do j = 1, n
      do i = 1, m*100
        b(i, j) = a(j, i)
      end do
    end do
    do j = 2, n
      do i = 2, m*150
        a(i, j) = mod(a(i - 1, j) + a(i, j - 1), 97)
      end do
    end do
    a = a + 1
    b = b + 2
    print '(3i10)', sum(a), sum(b), sum(edge)
  end do
end program
