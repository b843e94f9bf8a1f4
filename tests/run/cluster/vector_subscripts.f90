! ranks: 1 2 3 5 8
! Gathers and scatters through distributed index vectors.
program vector_subscripts
  implicit none
  integer :: a(17), b(17), perm(17), few(5), c(5), i
!HPF$ DISTRIBUTE (BLOCK) :: a, few
!HPF$ DISTRIBUTE (CYCLIC) :: b, c
!HPF$ ALIGN perm(i) WITH a(i)

  forall (i = 1:17) a(i) = 100 + i*i
  forall (i = 1:17) perm(i) = mod(5*i, 17) + 1
  few = (/ 17, 3, 3, 9, 1 /)
  b = a(perm)
  c = b(few)
  write (*,'(17i4)') b
  write (*,'(5i4)') c
  a(perm) = a
  write (*,'(17i4)') a
  b(perm(1:5)) = a(few) - c
  write (*,'(17i5)') b
  perm = perm(perm)
!HPF$ INDEPENDENT
  do i = 1, 17
    a(perm(i)) = b(i) + i
  end do
  write (*,'(17i5)') perm, a
end program vector_subscripts
