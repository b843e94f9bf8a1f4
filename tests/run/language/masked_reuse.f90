! An element that a condition may have changed is read again in the same iteration.
program masked_reuse
  implicit none
  integer :: a(77), b(77), c(77), i, n
  n = 77 - command_argument_count()
  a = [(mod(i*13, 17), i=1, 77)]
  b = [(mod(i*5, 11), i=1, 77)]
  c = 0
  call update(n, a, b, c)
  print *, sum(a*[(i, i=1, 77)]), sum(b*[(i, i=1, 77)]), sum(c*[(i, i=1, 77)])
contains
  subroutine update(n, a, b, c)
    integer :: n, a(n), b(n), c(n), i
    do i = 1, n
      if (a(i) > 5) then
        b(i) = b(i) + a(i)
        if (b(i) > 14) a(i) = b(i) - 20
        if (a(i) < -2) c(i) = b(i)
      end if
      if (a(i) < 3) c(i) = c(i) + b(i)
      b(i) = b(i) - a(i)
    end do
  end subroutine
end program
