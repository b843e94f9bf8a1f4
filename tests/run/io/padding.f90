! Blanks that pad a short record, and namelist strings without delimiters.
program padding
  implicit none
  character(3) :: digits = '123', words(2) = ['ab ', 'c  ']
  integer :: i, j
  real :: x
  namelist /group/ digits, words
  read (digits, '(BZ,I5)') i
  read (digits, '(BN,I5)') j
  print '(2i7)', i, j
  read (digits, '(BZ,Z4)') i
  read (digits, '(BZ,F5.1)') x
  print '(z7,f7.1)', i, x
  open (9, status='scratch', blank='zero')
  write (9, '(a)') '12,3'
  rewind (9)
  read (9, '(2I5)') i, j
  print '(2i7)', i, j
  write (*, nml=group, delim='none')
end program
