! ranks: 1 2 3 5 8
! Neighbour references on BLOCK vectors with negative lower bounds, within and
! beyond the declared shadow, and on a vector too short to reach every rank.
program block_shift
  implicit none
  integer :: a(-5:17), b(-5:17), two(2), i, step
!HPF$ PROCESSORS p(NUMBER_OF_PROCESSORS())
!HPF$ DISTRIBUTE a(BLOCK) ONTO p
!HPF$ ALIGN b(i) WITH a(i)
!HPF$ DISTRIBUTE two(BLOCK) ONTO p
!HPF$ SHADOW a(1:2)

  forall (i = -5:17) a(i) = i*i - 3*i + 7
  b = -1
  do step = 1, 3
    b(-4:15) = a(-5:14) + 2*a(-3:16) + 3*a(-2:17)
    a = modulo(a + b, 997)
  end do
  write (*,'(12i5)') a
  b(-5:4) = a(8:17)
  write (*,'(12i5)') b
  a(-4:17) = a(-5:16)
  write (*,'(12i5)') a
  two = a(-5:17:22)
  two(1:1) = two(1:1) - two(2:2)
  write (*,'(3i6)') two, sum(two)
end program block_shift
