! With no threads, a nest that transposes runs in tiles that lean as its dependences do.
! flags: -fno-parallel
program leaning_tiles
  implicit none
  integer, allocatable :: a(:,:), b(:,:), c(:,:)
  integer :: n, i, j

  n = 333 + command_argument_count()
  allocate (a(n+2,0:n), b(n,n), c(n,n))
  a = reshape([(mod(7 * i, 31), i = 1, size(a))], shape(a))
  b = reshape([(mod(5 * i, 23), i = 1, size(b))], shape(b))
  c = 0
  do j = 1, n
    do i = 1, n
      a(i,j) = iand(3 * a(i+2,j-1) + a(i,j-1) + b(j,i), 1023)
    end do
  end do
  do j = 2, n
    do i = 1, n
      c(i,j) = iand(3 * c(n+1-i,j-1) + b(j,i), 1023)
    end do
  end do
  print '(2(1x,i0))', sum(a(:n,1:) * b), sum(c * b)
end program
