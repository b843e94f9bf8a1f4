! Reads an array of reals under a format.
program formatted_read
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
  write (u, '(4es25.16)') x
  total = 0
  do pass = 1, passes
    rewind u
    read (u, '(4es25.16)') x
    total = total + abs(x(pass))
  end do
  write (*, '(a,es22.14)') 'total ', total
end program
