! Converts reals to strings and back.
program internal_round_trip
  implicit none
  real(8), allocatable :: x(:)
  real(8) :: total
  integer :: n, passes, pass, i
  character(24) :: text
  read (*, *) n, passes
  allocate (x(n))
  do i = 1, n
    x(i) = sin(real(i, 8))*10d0**(mod(i, 13) - 6)
  end do
  total = 0
  do pass = 1, passes
    do i = 1, n
      write (text, '(f20.6)') x(i)
      read (text, *) x(i)
    end do
    total = total + sum(abs(x))
  end do
  write (*, '(a,es22.14)') 'total ', total
end program
