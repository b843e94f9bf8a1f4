! An internal procedure that is passed on sees the activation of its host that passed it.
module nesting
  implicit none
  abstract interface
    integer function getter()
    end function
  end interface
contains
  recursive subroutine descend(level, first, parent)
    integer, intent(in) :: level
    procedure(getter), optional :: first, parent
    integer :: own
    own = 10 * level
    if (level == 1) then
      call descend(2, mine, mine)
    else if (level < 300) then
      if (mod(level, 100) == 0) print *, first(), parent(), apply(mine), through_sibling()
      call descend(level + 1, first, mine)
    end if
    if (level < 3) print *, own
  contains
    integer function mine()
      own = own + 1
      mine = own
    end function

    integer function through_sibling()
      through_sibling = level
      if (level < 0) through_sibling = apply(mine)
    end function
  end subroutine

  integer function apply(get)
    procedure(getter) :: get
    apply = get()
  end function
end module

program closures
  use nesting
  call descend(1)
  call descend(1)
end program
