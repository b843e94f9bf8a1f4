! ranks: 1 2 3 5 8
! REDISTRIBUTE inside a loop and under a condition, with an aligned array that
! follows its target, and a REALIGN.
program redistribute
  implicit none
  integer :: a(7,11), b(7,11), v(7), i, j, step
!HPF$ DYNAMIC a, b, v
!HPF$ DISTRIBUTE a(*,BLOCK)
!HPF$ ALIGN b(i,j) WITH a(i,j)
!HPF$ ALIGN v(i) WITH a(i,1)

  forall (i = 1:7, j = 1:11) a(i,j) = 13*i + j*j
  b = 1
  v = 0
  do step = 1, 4
    do i = 2, 7
      a(i,:) = mod(a(i,:) + a(i-1,:), 211)
    end do
!HPF$ REDISTRIBUTE a(BLOCK,*)
    do j = 2, 11
      b(:,j) = mod(b(:,j-1) + a(:,j), 199)
    end do
    if (mod(step, 2) == 0) then
!HPF$ REDISTRIBUTE a(CYCLIC,CYCLIC(2))
!HPF$ REALIGN v(i) WITH a(8-i,11)
    else
!HPF$ REDISTRIBUTE a(*,BLOCK)
    end if
    v = v + b(:,11) + a(:,step)
  end do
  write (*,'(7i5)') a, b, v
end program redistribute
