! Writes an array of reals under a format.
program formatted_write
  implicit none
  real(8), allocatable :: x(:)
  real(8) :: total
  integer :: n, passes, pass, i, u
  read (*, *) n, passes
  allocate (x(n))
  do i = 1, n
    x(i) = sin(real(i, 8))*10d0**(mod(i, 13) - 6)
  end do
  open (newunit=u, status='scratch')
  do pass = 1, passes
    rewind u
    write (u, '(4es25.16)') x
  end do
  rewind u
  read (u, '(4es25.16)') x
  total = sum(abs(x))
  write (*, '(a,es22.14)') 'total ', total
end program
