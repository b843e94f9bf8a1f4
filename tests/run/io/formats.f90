! Integer, logical and character editing, positioning, groups and reversion, in both directions.
program formats
  implicit none
  integer :: i, k(6), status
  integer(16) :: big
  real :: x(4)
  complex :: z
  logical :: flags(2)
  character(5) :: word
  character(40) :: line, lines(3)
  character(4) :: pieces(2) = ['(i3,', 'a)  ']

  print '(i5,i5.3,i2,i0,1x,i3.0,"|",sp,i4,ss,i4)', 42, -7, 123, -15, 0, 5, 5
  print '(b8.8,1x,o0,1x,z8,1x,z2,1x,z8)', 5_1, 64, -1, 256, 1.0
  print '(l1,l3,a,a2,a6,"|")', .true., .false., 'abc', 'abc', 'abc'
  print '(3(g0,1x),g6.2)', 12, .true., 'text', 7
  print '(t10,a,t1,a,tr2,a,tl3,a,5x)', 'ten', 'one', 'X', 'Y'
  print '(a,2(i2,":",i2)/"next",:," never")', 'groups', 1, 2, 3, 4
  print '("head",(2i3))', (i, i = 1, 5)
  print '(*(i0,:,", "))', [(i*i, i = 1, 6)]
  print '(a,$)', 'no newline, '
  print 10, 1
10 format (5Hholl ,'it''s',i2,2/)
  write (*, pieces) 9, ' from an array'
  print *, -huge(1_1), huge(1_2), huge(1), huge(1_8), huge(1_16), .false., 'a', 'b', 1
  write (*, *, delim='quote', decimal='comma') 'say "hi"', 1.5, (1.0, 2.0)
  print *

  line = ' 12 3  -4    55+6'
  read (line, '(i3,bz,i3,bn,i3,i6,i2,i4)') k
  print *, k
  line = '  123 1.5e2 1+2 -.5d-1'
  read (line, '(f5.2,e6.0,f4.0,d7.3)') x
  print *, x
  line = ' 15. 15e0 .TRUE.f abcdefgh ff'
  read (line, '(1p,f4.0,f5.0,l7,l2,a8,z3)') z, flags, word, i
  print *, z, flags, word, i
  line = '-170141183460469231731687303715884105728'
  read (line, '(i40)') big
  print *, big
  write (lines, '(i2:/a)') 1, 'second', 3
  print '("[",a8,"]")', lines
  write (line, '(a,i0)') 'nested ', inner(7)
  print '(a,a)', trim(line), text_of(8)

  write (word, '(i6)', iostat=status) 1
  print *, 'too long', status
  write (word, '(i1)', iostat=status) 1, 2
  print *, 'too many', status
  line = '(i3,q'
  write (word, line, iostat=status) 1
  print *, 'bad format', status
  line = '(f5.1)'
  write (word, line, iostat=status) 1
  print *, 'wrong type', status
  word = '12x'
  read (word, '(i5)', iostat=status) i
  print *, 'bad digit', status
contains
  integer function inner(n)
    integer, intent(in) :: n
    character(3) :: digits
    digits = text_of(n)
    read (digits, *) inner
  end function

  character(3) function text_of(n)
    integer, intent(in) :: n
    write (text_of, '(i3)') 11*n
  end function
end program
