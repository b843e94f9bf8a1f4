! ranks: 1 2 3 5 8
! Alignment to templates with an offset, a stride, a reversal, a permutation,
! a replicated axis and a collapsed axis.
program align_template
  implicit none
  integer :: a(13), b(13), c(13), m(5,7), mt(7,5), row(7), deep(3,13), i, j
!HPF$ TEMPLATE line(0:30), sheet(5,7)
!HPF$ DISTRIBUTE line(BLOCK)
!HPF$ DISTRIBUTE sheet(BLOCK,CYCLIC)
!HPF$ ALIGN a(i) WITH line(i+4)
!HPF$ ALIGN b(i) WITH line(2*i-1)
!HPF$ ALIGN c(i) WITH line(31-i)
!HPF$ ALIGN deep(*,i) WITH b(i)
!HPF$ ALIGN m(i,j) WITH sheet(i,j)
!HPF$ ALIGN mt(j,i) WITH sheet(i,j)
!HPF$ ALIGN row(j) WITH sheet(*,j)

  forall (i = 1:13) a(i) = i*i
  forall (i = 1:13) b(i) = 50 - 3*i
  c = a + 2*b
  forall (j = 1:3, i = 1:13) deep(j,i) = j*b(i) - c(14-i)
  a(1:7) = b(3:9) + deep(2,1:13:2)
  write (*,'(13i5)') a, c
  write (*,'(13i5)') (deep(j,:), j = 1, 3)
  forall (i = 1:5, j = 1:7) m(i,j) = 10*i + j
  row = m(4,:) - a(1:7)
  forall (i = 1:5, j = 1:7) mt(j,i) = m(i,j) + i*row(j)
  write (*,'(7i6)') row, mt
  write (*,'(i8)') sum(row)
end program align_template
