! Sequential, direct and stream files: positioning, nonadvancing transfers, record layout, INQUIRE and IOSTAT.
program files
  implicit none
  integer :: u, i, n, status, size_read, words(5)
  integer(1) :: bytes(16)
  real(8) :: big(30000)
  logical :: opened, exists
  character(12) :: text, answers(5)

  open (newunit=u, status='scratch')
  write (u, '(i3)') 1, 2, 3
  write (u, '(a)', advance='no') 'ab'
  write (u, '(t2,a)', advance='no') 'cd'
  backspace u
  read (u, '(a3)', advance='no', size=size_read) text
  print *, text, size_read
  read (u, '(a)', advance='no', size=size_read, iostat=status) text
  print *, text, size_read, status
  read (u, *, iostat=status) n
  print *, 'end', status
  read (u, *, iostat=status) n
  print *, 'past the end', status
  rewind u
  read (u, *) n
  write (u, *) 'cuts'
  endfile u
  backspace u
  backspace u
  read (u, '(a)') text
  inquire (u, size=n, position=answers(1), access=answers(2), form=answers(3), action=answers(4), blank=answers(5))
  print *, text, n, answers
  close (u)

  big = [(i, i = 1, size(big))]
  open (10, file='files.tmp', form='unformatted', status='replace', convert='big_endian')
  write (10) 258, 'ab'
  write (10) big
  write (10)
  write (10) (big(i), i = 10, 1, -3)
  backspace 10
  backspace 10
  backspace 10
  big = 0
  read (10) big(:20000)
  read (10, iostat=status) n
  print *, sum(big), 'short record', status
  inquire (file='files.tmp', number=n, opened=opened)
  print *, n, opened
  close (10)
  open (10, file='files.tmp', access='stream', status='old')
  read (10) bytes
  print '(16z3.2)', bytes
  write (10, pos=3) 'xy'
  read (10, pos=2) text(:3)
  inquire (10, pos=i, size=n)
  read (10, pos=n, iostat=status) words
  print *, text(2:3), i, n, status
  close (10, status='delete')
  inquire (file='files.tmp', exist=exists, opened=opened)
  open (10, file='files.tmp', status='old', iostat=status)
  print *, exists, opened, status

  inquire (iolength=n) words(:3), text
  open (11, status='scratch', access='direct', recl=n)
  write (11, rec=3) 7, 8
  write (11, rec=1) 1, 2, 3, 4
  read (11, rec=3) words
  inquire (11, nextrec=i, recl=n)
  print *, words, i, n
  write (11, rec=2, iostat=status) big
  print *, 'record too long', status
  read (11, rec=9, iostat=status) n
  print *, 'no such record', status
  close (11)
  open (11, status='scratch', access='direct', form='formatted', recl=4)
  write (11, '(i2)', rec=2) 5, 6
  read (11, '(a4)', rec=2) answers(:2)
  print *, answers(:2)
  write (11, *, iostat=status) 1
  print *, 'no record number', status
  text = 'sideways'
  open (12, access=text, err=30)
  stop 1
30 write (5, *, iostat=status) 1
  print *, 'read only', status
end program
