! Writes and reads direct-access records in scattered order.
program direct_scattered
  implicit none
  real(8), allocatable :: x(:)
  real(8) :: total
  integer :: n, passes, pass, i, u
  read (*, *) n, passes
  allocate (x(n))
  do i = 1, n
    x(i) = sin(real(i, 8))*10d0**(mod(i, 13) - 6)
  end do
  open (newunit=u, status='scratch', access='direct', recl=8)
  write (u, rec=n) x(n)
  do pass = 1, passes
    do i = 1, n
      write (u, rec=1 + mod(7919*i, n)) x(i)
    end do
    do i = 1, n
      read (u, rec=1 + mod(4001*i, n)) x(i)
    end do
  end do
  total = sum(abs(x))
  write (*, '(a,es22.14)') 'total ', total
end program
