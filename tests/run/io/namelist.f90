! Namelist groups: output layout, and input with sections, components, repeats, comments and errors.
program groups
  implicit none
  type cell
    integer :: ids(2) = 0
    character(4) :: tag = 'none'
  end type
  type(cell) :: cells(2)
  integer :: n = 1, grid(0:2, 2) = 0, many(13), status, i
  real :: x(4) = 0
  complex :: z = 0
  logical :: t = .false., flags(2) = .false.
  character(8) :: name = ''
  character(60) :: text, message
  namelist /setup/ n, grid, x, z, flags, t, name, cells
  namelist /long/ many
  namelist /small/ n, x

  read (*, setup)
  write (*, setup)
  many = [(i, i = 1, 13)]
  write (*, long)
  text = '$small x(2) = 7, 8 n = 3 $end'
  read (text, small)
  print *, n, x
  text = '&small m = 3 /'
  read (text, small, iostat=status, iomsg=message)
  print *, status, trim(message)
  text = '&small x(5) = 3 /'
  read (text, small, iostat=status)
  print *, status
  read (*, small, iostat=status)
  print *, status
  block
    character(2) :: words(7) = ['a', 'b', 'c', 'd', 'e', 'f', 'g']
    call write_bare(words)
  end block
contains
  subroutine write_bare(words)
    character(2) :: words(7)
    namelist /bare/ words
    write (*, bare, delim='none')
  end subroutine
end program
