! Mistakes in control flow, allocation and input/output statements.
program statements
  implicit none
  type :: list
    type(list), pointer :: next
  end type
  type(list) :: head
  real :: fixed(3)
  real, allocatable :: grid(:, :)
  character(:), allocatable :: text
  integer :: i
  goto 99                             !~ error: no statement has the label 99
  goto 10                             !~ error: cannot jump to a FORMAT
10 format(i5)
  exit                                !~ error: outside any DO loop
  do i = 1, 3
    i = 2                             !~ error: inside the loop that it counts
    cycle outer                       !~ error: is called `outer`
  end do
  select case (i)
  case (1:5)
  case (5)                            !~ error: overlaps another
  end select
  where (fixed > 0) i = 1             !~ error: expected an array
  allocate(fixed(3))                  !~ error: ALLOCATABLE or a POINTER
  allocate(grid(3))                   !~ error: has rank 2
  allocate(text)                      !~ error: needs a type or a SOURCE
20 write(*, 20) i                     !~ error: is not a FORMAT
  open(1, fiel='data')                !~ error: did you mean `file`?
  open(1, status='odl')               !~ warning: did you mean `old`?
  read(*, *) i + 1                    !~ error: expected a variable
  print '(i3, f5.)', i                !~ warning: at the end of `(i3, f5.`
  print '(i3', i                      !~ warning: Unexpected end of format
  print *, head                       !~ error: cannot be read or written as a whole
end program
