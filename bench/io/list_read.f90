! Reads reals list-directed, one to a statement.
program list_read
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
  write (u, '(es25.16)') x
  total = 0
  do pass = 1, passes
    rewind u
    do i = 1, n
      read (u, *) x(i)
    end do
    total = total + abs(x(pass))
  end do
  write (*, '(a,es22.14)') 'total ', total
end program
