! ranks: 1 3
! The rarer forms of the directives, with mappings that reach the main program through a module file.
module layout
  implicit none
  private :: hidden
  integer :: field(12, 10), hidden(12)
  integer, allocatable :: cells(:)
!HPF$ PROCESSORS ranks(NUMBER_OF_PROCESSORS())
!HPF$ TEMPLATE, DYNAMIC, DISTRIBUTE (BLOCK) &   ! a comment
!HPF$& ONTO ranks :: line(0:40)
!hpf$ align field(*, j) with line(4*j)
!HPF$ ALIGN (:) WITH line(24:2:-2) :: hidden
!HPF$ ALIGN cells(i) WITH line(i)
contains
  subroutine grow(n)
    integer, intent(in) :: n
    integer :: i
    cells = [(i*i, i = 1, n)]
    hidden = field(:, 3)
  end subroutine
  integer function hidden_sum()
    hidden_sum = sum(hidden)
  end function
end module
