! Writes and reads many small unformatted records.
program unformatted_small
  implicit none
  real(8), allocatable :: x(:)
  real(8) :: total
  integer :: n, passes, pass, i, u, key
  read (*, *) n, passes
  allocate (x(n))
  do i = 1, n
    x(i) = sin(real(i, 8))*10d0**(mod(i, 13) - 6)
  end do
  open (newunit=u, status='scratch', form='unformatted')
  do pass = 1, passes
    rewind u
    do i = 1, n
      write (u) i, x(i)
    end do
    rewind u
    do i = 1, n
      read (u) key, x(i)
    end do
  end do
  total = sum(abs(x)) + key
  write (*, '(a,es22.14)') 'total ', total
end program
