! A child READ counts the characters that it transfers.
module lines
  implicit none
  type line
    character(:), allocatable :: text
  end type
  interface read(formatted)
    module procedure read_line
  end interface
contains
  subroutine read_line(item, unit, iotype, values, iostat, iomsg)
    class(line), intent(inout) :: item
    integer, intent(in) :: unit, values(:)
    character(*), intent(in) :: iotype
    integer, intent(out) :: iostat
    character(*), intent(inout) :: iomsg
    character(30) :: buffer
    integer :: count
    read (unit, '(a)', advance='no', iostat=iostat, size=count) buffer
    item%text = buffer(:count)
    if (is_iostat_eor(iostat)) iostat = 0
  end subroutine
end module

program child_size
  use lines
  type(line) :: item
  open (1, status='scratch')
  write (1, '(a)') '   ab cd', ''
  rewind (1)
  read (1, *) item
  print *, '[' // item%text // ']'
end program
