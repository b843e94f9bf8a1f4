! Writes reals list-directed, one to a statement.
program list_write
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
    do i = 1, n
      write (u, *) x(i)
    end do
  end do
  rewind u
  read (u, *) x
  total = sum(abs(x))
  write (*, '(a,es22.14)') 'total ', total
end program
