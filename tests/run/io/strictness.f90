! flags: -std=f2018
! Only a constant format may be loose. A format may also be of kind 4.
program strictness
  implicit none
  character(20) :: text, line, formats(4) = [character(20) :: '(a f4.1)', '(a,e6)', '(a/f4)', '(a,1pe8.1)']
  character(kind=4, len=8) :: wide(2) = [4_'("n=",  ', 4_'i0)     ']
  integer :: i, status, n
  namelist /group/ n
  open (10, status='scratch')
  do i = 1, size(formats)
    write (10, formats(i), iostat=status) 'x', 1.5
    print wide, status
  end do
  print '(a f4.1)', 'x', 1.5
  do i = 1, 3
    text = ' ,;'
    line = '&group' // text(i:i) // ' n=1 /'
    read (line, group, iostat=status)
    print 4_'(l1)', status == 0
  end do
end program
