! ranks: 1 2 3 5 8
! FORALL statements and constructs with masks, whose right-hand sides overlap
! what they assign, and a PURE function called from them.
module forall_mask_tools
  implicit none
contains
  pure integer function mix(x, y)
    integer, intent(in) :: x, y
    mix = modulo(3*x - y, 101)
  end function mix
end module forall_mask_tools

program forall_mask
  use forall_mask_tools
  implicit none
  integer :: a(19), b(19), m(7,7), i, j
!HPF$ DISTRIBUTE a(BLOCK)
!HPF$ DISTRIBUTE b(CYCLIC(2))
!HPF$ DISTRIBUTE m(BLOCK,CYCLIC)

  forall (i = 1:19) a(i) = mix(i*i, i)
  b = 0
  forall (i = 2:18) a(i) = a(i-1) + a(i+1)
  write (*,'(19i4)') a
  forall (i = 1:19, mod(a(i), 3) /= 0)
    a(i) = a(20-i) + 1
    b(i) = mix(a(i), a(20-i))
  end forall
  write (*,'(19i4)') a, b
  forall (i = 1:7, j = 1:7) m(i,j) = 10*i + j
  forall (i = 1:7, j = 1:7, i /= j) m(i,j) = m(j,i) + b(i+j)
  forall (i = 1:7) m(i,i) = m(8-i,8-i)
  write (*,'(7i5)') m
end program forall_mask
