! flags: -fcheck=all
! not on: aarch64, since the shell cannot start an emulated program
! Runs itself once for each fault. Each must stop with its own message, and their harmless twins must not.
program checks
  implicit none
  character(200) :: self, line
  character(2) :: which
  integer :: fault, status

  call get_command_argument(0, self)
  call get_command_argument(1, which)
  if (which /= '') then
    read (which, *) fault
    call commit(fault, 1)
    stop
  end if
  do fault = 1, 13
    call commit(fault, 0)
    write (which, '(i0)') fault
    call execute_command_line(trim(self) // ' ' // which // ' 2> message', exitstat=status)
    open (10, file='message')
    read (10, '(a)') line
    close (10)
    print '(i2,a)', status, trim(line(index(line, 'error:') + 6:))
  end do
contains
  subroutine commit(fault, excess)
    integer, intent(in) :: fault, excess
    integer, allocatable :: owned(:)
    integer, pointer :: flat(:), square(:, :)
    integer, target :: four(4)
    character(4) :: text
    integer :: i
    integer(1) :: tiny
    character(4) :: none(0)

    four = 1
    text = 'abcd'
    nullify (flat)
    if (excess == 0) then
      flat => four
      allocate (owned(2))
    end if
    select case (fault)
    case (1); four(2) = flat(1)
    case (2); owned = 0
    case (3); square(1:2, 1:2 + excess) => four
    case (4); four(1) = sum(four(:3), mask=four(:3 + excess) > 0)
    case (5); four(1) = count([text(:2), text(:2 + excess)] == 'ab')
    case (6); call takes_three(text(:3 - excess))
    case (7); four(1) = ibset(four(1), 31 + excess)
    case (8); four = reshape(four, [4], order=[1 + excess])
    case (9); four(1) = sum(four, dim=1 + excess)
    case (10); call there(excess)
    case (11)
      do i = 1, 2
        call add(i, excess)
      end do
    case (12)
      do tiny = 120, int(126 + excess, 1)
      end do
    case (13); four(1) = count([none, text(:4 - excess)] == 'a')
    end select
  end subroutine

  subroutine takes_three(text)
    character(3) :: text
    text(1:1) = 'x'
  end subroutine

  subroutine add(to, amount)
    integer :: to, amount
    to = to + amount
  end subroutine

  subroutine there(depth)
    integer, intent(in) :: depth
    if (depth > 0) call back(depth - 1)
  end subroutine

  subroutine back(depth)
    integer, intent(in) :: depth
    call there(depth)
  end subroutine
end program
