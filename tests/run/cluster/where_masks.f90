! ranks: 1 2 3 5 8
! WHERE, masked ELSEWHERE and ELSEWHERE with operands mapped differently from
! the mask; the mask guards a division and is fixed before the assignments.
program where_masks
  implicit none
  integer :: a(11,3), b(11,3), i, j
  real :: r(11,3)
  logical :: keep(11,3)
!HPF$ DISTRIBUTE a(BLOCK,*)
!HPF$ DISTRIBUTE b(*,BLOCK)
!HPF$ DISTRIBUTE keep(CYCLIC,*)
!HPF$ ALIGN WITH a :: r

  forall (i = 1:11, j = 1:3) a(i,j) = mod(5*i + 3*j, 7) - 3
  forall (i = 1:11, j = 1:3) b(i,j) = 60*i + j
  r = 0.25
  where (a /= 0) b = b/a
  where (a > 1)
    a = -a
    r = 0.5*b
  elsewhere (a < 0)
    a = 10 + a
    r = r + a
  elsewhere
    r = -1.5
  end where
  keep = mod(b, 2) == 0
  where (keep(1:10,:)) a(2:11,:) = a(1:10,:) + 20
  write (*,'(11i5)') a, b
  write (*,'(11f8.2)') r
  write (*,'(11l2)') keep
end program where_masks
