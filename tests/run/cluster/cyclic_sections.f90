! ranks: 1 2 3 5 8
! Section assignments among CYCLIC, CYCLIC(k), BLOCK and BLOCK(k) vectors with
! positive and negative strides.
program cyclic_sections
  implicit none
  integer :: a(31), b(0:28), c(-3:19), d(7), i
!HPF$ DISTRIBUTE a(CYCLIC)
!HPF$ DISTRIBUTE b(CYCLIC(3))
!HPF$ DISTRIBUTE c(BLOCK)
!HPF$ DISTRIBUTE d(BLOCK(8))

  a = (/ (100 + i, i = 1, 31) /)
  b = (/ (200 + i, i = 0, 28) /)
  c = (/ (300 + i, i = -3, 19) /)
  a(2:29:3) = b(27:0:-3)
  b(1:25:4) = c(19:1:-3)
  write (*,'(16i4)') a
  write (*,'(16i4)') b
  d = a(31:1:-5) + c(-3:15:3)
  write (*,'(7i5)') d
  b = b(28:0:-1)
  c(19:7:-2) = d - b(2:26:4)
  a(9:3) = b(5:4)
  write (*,'(16i4)') b
  write (*,'(12i5)') c
  write (*,'(8i5)') a(30:1:-4)
end program cyclic_sections
