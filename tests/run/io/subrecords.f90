! Records that are split into subrecords, in the byte order that the command line chose.
! flags: -fconvert=big-endian -fmax-subrecord-length=6
program subrecords
  integer :: k(4) = [1, 2, 3, 4], first
  integer(1) :: bytes(52)
  open (10, file='split', form='unformatted')
  write (10) k
  write (10) 5
  rewind 10
  read (10) first
  read (10) k(1)
  backspace 10
  backspace 10
  print *, first, k(1)
  read (10) k(4:1:-1)
  print *, k
  close (10)
  open (10, file='split', access='stream')
  read (10) bytes
  print '(14z3.2)', bytes
  close (10, status='delete')
end program
