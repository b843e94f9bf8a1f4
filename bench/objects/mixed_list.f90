! Keeps values of any type in a linked list whose links are finalized.
module lists
  implicit none
  integer :: finalized = 0
  type link
    class(*), allocatable :: value
    type(link), pointer :: next => null()
  contains
    final :: count_link
  end type
contains
  subroutine count_link(self)
    type(link), intent(inout) :: self
    nullify (self%next)
    finalized = finalized + 1
  end subroutine

  subroutine push(head, value)
    type(link), pointer, intent(inout) :: head
    class(*), intent(in) :: value
    type(link), pointer :: new
    allocate (new)
    allocate (new%value, source=value)
    new%next => head
    head => new
  end subroutine
end module

program mixed_list
  use lists
  implicit none
  type(link), pointer :: head => null(), first
  real(8) :: total = 0
  integer :: n, passes, pass, i
  read (*, *) n, passes
  do pass = 1, passes
    do i = 1, n
      call push(head, i)
      call push(head, 0.5d0*pass)
      call push(head, 'word')
    end do
    do while (associated(head))
      select type (value => head%value)
      type is (integer)
        total = total + value
      type is (real(8))
        total = total + value
      type is (character(*))
        total = total + len(value)
      end select
      first => head
      head => head%next
      deallocate (first)
    end do
  end do
  print '(a,es22.14,1x,i0)', 'total ', total, finalized
end program
