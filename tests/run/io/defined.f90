! Defined input and output: list-directed, DT editing, unformatted, internal and nested.
module shapes
  implicit none
  type point
    integer :: x = 0, y = 0
  contains
    procedure :: put, get, save, load
    generic :: write(formatted) => put
    generic :: read(formatted) => get
    generic :: write(unformatted) => save
    generic :: read(unformatted) => load
  end type
  type segment
    type(point) :: ends(2)
  end type
  interface write(formatted)
    module procedure put_segment
  end interface
contains
  subroutine put(self, unit, iotype, widths, iostat, iomsg)
    class(point), intent(in) :: self
    integer, intent(in) :: unit, widths(:)
    character(*), intent(in) :: iotype
    integer, intent(out) :: iostat
    character(*), intent(inout) :: iomsg
    write (unit, '(a,"<",i0,",",i0,">")', iostat=iostat) iotype, self%x, self%y
    if (size(widths) > 0) write (unit, *) widths
    if (self%x < 0) then
      iostat = 77
      iomsg = 'negative'
    end if
  end subroutine

  subroutine get(self, unit, iotype, widths, iostat, iomsg)
    class(point), intent(inout) :: self
    integer, intent(in) :: unit, widths(:)
    character(*), intent(in) :: iotype
    integer, intent(out) :: iostat
    character(*), intent(inout) :: iomsg
    if (iotype == 'LISTDIRECTED') then
      read (unit, *, iostat=iostat, iomsg=iomsg) self%x, self%y
    else
      read (unit, '(2i2)', iostat=iostat, iomsg=iomsg) self%x, self%y
    end if
  end subroutine

  subroutine save(self, unit, iostat, iomsg)
    class(point), intent(in) :: self
    integer, intent(in) :: unit
    integer, intent(out) :: iostat
    character(*), intent(inout) :: iomsg
    write (unit, iostat=iostat, iomsg=iomsg) self%y, self%x
  end subroutine

  subroutine load(self, unit, iostat, iomsg)
    class(point), intent(inout) :: self
    integer, intent(in) :: unit
    integer, intent(out) :: iostat
    character(*), intent(inout) :: iomsg
    read (unit, iostat=iostat, iomsg=iomsg) self%x, self%y
  end subroutine

  subroutine put_segment(self, unit, iotype, widths, iostat, iomsg)
    class(segment), intent(in) :: self
    integer, intent(in) :: unit, widths(:)
    character(*), intent(in) :: iotype
    integer, intent(out) :: iostat
    character(*), intent(inout) :: iomsg
    write (unit, '(dt,"-",dt)', iostat=iostat) self%ends
  end subroutine
end module

program defined
  use shapes
  implicit none
  type(point) :: p(2)
  integer :: n, status
  character(60) :: text

  p = [point(1, 2), point(3, 4)]
  print *, 5, p, 'end'
  print *, p(1)
  print '(a,dt"wide"(7,8),"|")', 'start', p(1)
  write (text, '(dt)') segment(p)
  print *, trim(text)
  text = 'x 5 6 7'
  read (text, '(1x,dt,i2)') p(1), n
  print *, p(1)%x, p(1)%y, n
  text = '9, 10 11, 12'
  read (text, *) n, p(1)
  print *, p(1)%x, p(1)%y, n
  open (10, status='scratch', form='unformatted')
  write (10) 1, p, 2
  rewind 10
  read (10) n, p, n
  print *, p%x, p%y, n
end program
