! ranks: 1 2 3 5 8
! INDEPENDENT loops with NEW scalars and sum, product, maximum and logical
! reductions whose starting values are not the identities.
program independent_reduce
  implicit none
  integer :: a(29), b(29), m(5,3), i, j, t, total, prod, top
  logical :: found
!HPF$ DISTRIBUTE a(CYCLIC(4))
!HPF$ ALIGN b(i) WITH a(i)
!HPF$ DISTRIBUTE m(*,BLOCK)

!HPF$ INDEPENDENT, NEW(t)
  do i = 1, 29
    t = mod(11*i, 17)
    a(i) = t*t - 40
    b(i) = t + i
  end do
  total = 1000
  prod = 3
  top = -500
  found = .false.
!HPF$ INDEPENDENT, NEW(t), REDUCTION(total, prod, top, found)
  do i = 28, 2, -1
    t = a(i-1) - b(i+1)
    total = total + i*t
    if (mod(i, 7) == 0) prod = prod*b(i)
    top = max(top, t)
    found = found .or. (a(i) == 216)
  end do
  write (*,'(3i10,l3)') total, prod, top, found
!HPF$ INDEPENDENT, NEW(i), REDUCTION(total)
  do j = 1, 3
    do i = 1, 5
      m(i,j) = a(i + 8*j)
      total = total - j*m(i,j)
    end do
  end do
  write (*,'(5i6)') m
  write (*,'(i10)') total
end program independent_reduce
