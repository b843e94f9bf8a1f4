! ranks: 1 2 3 5 8
! Reduction intrinsics with DIM and MASK; equal maxima lie on different ranks.
program reduce_dim_mask
  implicit none
  integer :: a(7,5), v(0:12), rows(7), cols(5), i, j
!HPF$ DISTRIBUTE a(CYCLIC,BLOCK)
!HPF$ DISTRIBUTE v(CYCLIC(2))
!HPF$ ALIGN rows(i) WITH a(i,*)
!HPF$ DISTRIBUTE cols(BLOCK)

  forall (i = 1:7, j = 1:5) a(i,j) = mod(3*i*j + i + 2*j, 11) - 4
  v = (/ 1, 4, 9, 2, 9, 0, 3, 9, 0, 9, 5, 0, 9 /)
  write (*,'(7i4)') a
  write (*,'(4i6)') sum(a), sum(a, mask=a > 0), maxval(a, mask=a < 3), count(a == 6)
  rows = sum(a, dim=2)
  cols = maxval(a, dim=1, mask=mod(a, 2) /= 0)
  write (*,'(7i5)') rows
  write (*,'(5i5)') cols, count(a > 1, dim=1)
  write (*,'(7l2)') any(a == 6, dim=2), all(a > -4, dim=2)
  write (*,'(4i4)') maxloc(a), minloc(a)
  write (*,'(4i4)') maxloc(v), minloc(v), maxloc(v(3:)), maxloc(v, mask=v < 9)
  write (*,'(7i4)') maxloc(a, dim=2)
end program reduce_dim_mask
