! Columns count characters in a UTF-8 file, and a namelist name selects at most one array.
program columns
  implicit none
  integer, parameter :: wide = selected_char_kind('ISO_10646')
  type pair
    integer :: k(2) = 0
  end type
  type(pair) :: p(2)
  character(1, wide) :: second, first
  character(30) :: text
  integer :: number, status
  namelist /group/ p
  open (10, status='scratch', encoding='UTF-8')
  write (10, '(2a,t5,i2)') char(945, wide), char(946, wide), 42
  rewind (10)
  read (10, '(1x,a1,t5,i2,tl6,a1)') second, number, first
  print '(3i5)', ichar(first), ichar(second), number
  text = '&group p%k(2) = 7, 8 /'
  read (text, nml=group)
  text = '&group p%k = 1, 2 /'
  read (text, nml=group, iostat=status)
  print '(5i5)', p, status
end program
