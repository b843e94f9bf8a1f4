! ranks: 1 2 3 5 8
! Formatted and unformatted transfers of distributed integer and complex
! arrays, whole and through implied DO lists.
program scratch_io
  implicit none
  integer :: a(11), b(11), m(3,5), t(5,3), i, j
  complex :: z(5), w(5)
!HPF$ DISTRIBUTE (BLOCK) :: a, z
!HPF$ DISTRIBUTE (CYCLIC) :: b, w
!HPF$ DISTRIBUTE (BLOCK,BLOCK) :: m, t

  forall (i = 1:11) a(i) = 3*i*i - 40
  forall (i = 1:3, j = 1:5) m(i,j) = 10*i + j
  forall (i = 1:5) z(i) = cmplx(0.5*i, 7.25 - 2*i)
  open (10, status='scratch', form='formatted')
  write (10,'(4i6)') a
  write (10,'(5i4)') ((m(i,j), j = 1, 5), i = 1, 3)
  write (10,'(2i4)') 7, -99
  rewind (10)
  read (10,'(4i6)') (b(i), i = 11, 1, -1)
  read (10,'(5i4)') t
  read (10,'(2i4)') i, a(i)
  close (10)
  write (*,'(11i5)') a, b
  write (*,'(5i4)') t

  open (11, status='scratch', form='unformatted')
  write (11) z, b(1:11:2)
  rewind (11)
  read (11) w(5:1:-1), a(3:8)
  close (11)
  w = w*z
  write (*,'(2f10.4)') w
  write (*,'(11i5)') a
end program scratch_io
