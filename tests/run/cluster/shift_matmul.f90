! ranks: 1 2 3 5 8
! CSHIFT, EOSHIFT, TRANSPOSE, MATMUL, DOT_PRODUCT and SPREAD on distributed
! operands.
program shift_matmul
  implicit none
  integer :: a(5,7), b(7,5), c(5,5), x(7), y(5), i, j
!HPF$ DISTRIBUTE (*,BLOCK) :: a, b
!HPF$ DISTRIBUTE c(BLOCK,BLOCK)
!HPF$ ALIGN x(j) WITH a(*,j)
!HPF$ DISTRIBUTE y(CYCLIC)

  forall (i = 1:5, j = 1:7) a(i,j) = mod(i*i + 3*j, 13) - 5
  x = (/ 3, -1, 4, 1, -5, 9, 2 /)
  a = cshift(a, 2, 2) + 2*cshift(a, -1, 1)
  write (*,'(5i6)') a
  b = transpose(eoshift(a, -3, 7, 2))
  write (*,'(7i6)') b
  c = matmul(a, b)
  write (*,'(5i7)') c
  y = matmul(a, cshift(x, 9))
  c = c - spread(y, 1, 5)
  write (*,'(5i7)') y, c
  write (*,'(2i8)') dot_product(x, b(:,4)), dot_product(y, eoshift(y, 1))
end program shift_matmul
