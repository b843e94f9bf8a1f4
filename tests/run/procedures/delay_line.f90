! A saved value that reaches the result only through another saved variable must outlive the call.
subroutine delay(new, old)
  integer, save :: nearer = 0, further = 0
  integer :: new, old
  old = nearer; nearer = further; further = new
  print '(6(i0, 1x))', old, new, 2 * new, 3 * new, old + 1, old + 2
end subroutine

do i = 1, 4
  call delay(i, k)
end do
call delay(7, k)
call delay(8, k)
end
