! ranks: 1 2 3 5 8
! Prescriptive, descriptive and inherited dummy arguments, given whole arrays
! and sections; one array lives in the module.
module dummy_modes_procs
  implicit none
  integer :: total(13)
!HPF$ DISTRIBUTE total(BLOCK)
contains
  subroutine prescribed(x, n)
    integer, intent(in) :: n
    integer, intent(inout) :: x(n)
    integer :: i
!HPF$ DISTRIBUTE x(CYCLIC)
    forall (i = 1:n) x(i) = x(n+1-i) + i
  end subroutine prescribed

  subroutine described(x)
    integer, intent(in) :: x(:)
!HPF$ DISTRIBUTE x *(BLOCK)
    total = total + cshift(x, 1)
  end subroutine described

  subroutine inherited(x, s)
    integer, intent(inout) :: x(:)
    integer, intent(out) :: s
!HPF$ INHERIT x
    x(2:) = x(2:) - x(:size(x)-1)
    s = sum(x*x)
  end subroutine inherited
end module dummy_modes_procs

program dummy_modes
  use dummy_modes_procs
  implicit none
  integer :: a(13), m(5,7), i, j, s1, s2
!HPF$ DISTRIBUTE a(BLOCK)
!HPF$ DISTRIBUTE m(BLOCK,CYCLIC)

  total = 0
  forall (i = 1:13) a(i) = i*i
  forall (i = 1:5, j = 1:7) m(i,j) = 10*i + j*j
  call prescribed(a, 13)
  call described(a)
  call prescribed(m(4,:), 7)
  call inherited(a(2:12:2), s1)
  call inherited(m(:,6), s2)
  call described(a)
  write (*,'(13i5)') a, total
  write (*,'(5i5)') m
  write (*,'(2i8)') s1, s2
end program dummy_modes
