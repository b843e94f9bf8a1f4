! flags: -fopenmp -fcray-pointer
! Each thread's pointee follows its own copy of the pointer.
implicit none
integer :: a(3, 8), column(3), j
pointer (p, column)
a = 0
p = loc(a)
!$omp parallel do private(p) num_threads(3)
do j = 1, 8
  p = loc(a(1, j))
  column(:2) = j
  column(3) = column(1) + column(2)
end do
print '(*(i3))', a(3, :), column
end
