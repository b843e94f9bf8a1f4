! Loops over one-byte and two-byte values, which wrap and extend as they do one at a time.
program small_integers
  implicit none
  integer, parameter :: n = 203
  integer(1) :: a(n), b(n)
  integer(2) :: h(n)
  logical(1) :: flag(n)
  character(n) :: text
  real(8) :: x(n)
  integer :: i, m
  m = n - command_argument_count()
  do i = 1, m
    a(i) = int(mod(i*37, 255) - 127, 1)
    h(i) = int(i*i - 20000, 2)
    text(i:i) = achar(32 + mod(i*7, 200))
  end do
  b = a/3_1 + ishft(a, -5) - max(a, 5_1)/2_1
  flag = a > b .and. h < 0
  where (flag) h = h/7_2 + a
  do i = 1, m
    if (text(i:i) >= 'a' .and. text(i:i) <= 'z') text(i:i) = achar(iachar(text(i:i)) - 32)
    x(i) = merge(a(i)*0.5d0, real(h(m + 1 - i), 8), flag(i))
  end do
  b(1:m:2) = abs(a(1:m:2))
  print *, count(flag), sum(int(b)*[(i, i=1, n)]), sum(int(h)), maxval(a), minval(h), maxloc(b), iany(a(:3))
  print *, sum([(i*ichar(text(i:i)), i=1, m)]), nint(2*sum(x))
end program
