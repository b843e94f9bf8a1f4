! Sorts by merging halves that each call allocates anew.
program merge_sort
  implicit none
  integer, allocatable :: keys(:)
  integer(8) :: seed = 1, total = 0
  integer :: n, passes, pass, i
  read (*, *) n, passes
  allocate (keys(n))
  do pass = 1, passes
    do i = 1, n
      seed = mod(seed*48271, 2147483647_8)
      keys(i) = int(seed)
    end do
    call sort(keys)
    total = total + keys(n/3)
  end do
  print '(a,i0)', 'total ', total
contains
  recursive subroutine sort(a)
    integer, intent(inout) :: a(:)
    integer, allocatable :: left(:), right(:)
    integer :: i, j
    if (size(a) < 2) return
    left = a(:size(a)/2)
    right = a(size(a)/2 + 1:)
    call sort(left)
    call sort(right)
    i = 1
    j = 1
    do while (i <= size(left) .and. j <= size(right))
      if (left(i) <= right(j)) then
        a(i + j - 1) = left(i)
        i = i + 1
      else
        a(i + j - 1) = right(j)
        j = j + 1
      end if
    end do
    a(i + j - 1:) = [left(i:), right(j:)]
  end subroutine
end program
