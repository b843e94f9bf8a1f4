! Writes and reads one large unformatted record.
program unformatted_large
  implicit none
  real(8), allocatable :: x(:)
  real(8) :: total
  integer :: n, passes, pass, i, u
  read (*, *) n, passes
  allocate (x(n))
  do i = 1, n
    x(i) = sin(real(i, 8))*10d0**(mod(i, 13) - 6)
  end do
  open (newunit=u, status='scratch', form='unformatted')
  do pass = 1, passes
    rewind u
    write (u) x
    rewind u
    read (u) x
  end do
  total = sum(abs(x))
  write (*, '(a,es22.14)') 'total ', total
end program
