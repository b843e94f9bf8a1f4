! ranks: 1 2 3 5 8
! A lopsided nine-point stencil, which needs the diagonal neighbours, on a
! (BLOCK,BLOCK) array and on a (CYCLIC(2),BLOCK) array.
program corners
  implicit none
  integer :: a(0:10,-2:4), t(0:10,-2:4), c(0:10,-2:4), i, j, step
!HPF$ DISTRIBUTE a(BLOCK,BLOCK)
!HPF$ ALIGN t(:,:) WITH a(:,:)
!HPF$ DISTRIBUTE c(CYCLIC(2),BLOCK)

  forall (i = 0:10, j = -2:4) a(i,j) = modulo(7*i + 19*j + i*j, 53)
  t = a
  c = a
  do step = 1, 3
    do j = -1, 3
      do i = 1, 9
        t(i,j) = a(i-1,j-1) + 2*a(i,j-1) + 3*a(i+1,j-1) + 5*a(i-1,j) &
               + 7*a(i+1,j) + 11*a(i-1,j+1) + 13*a(i,j+1) + 17*a(i+1,j+1)
      end do
    end do
    a = mod(t, 1009)
    c(1:9,-1:3) = mod(c(0:8,-2:2) + 2*c(2:10,0:4) + a(2:10,-2:2), 1009)
  end do
  write (*,'(11i5)') a
  write (*,'(11i5)') c
end program corners
