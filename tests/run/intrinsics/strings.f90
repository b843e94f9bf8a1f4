! String intrinsics on scalars, arrays, empty strings and the wide kind.
program strings
  implicit none
  character(12) :: words(3) = ['  one two   ', '            ', 'three, two  ']
  character(kind=4, len=6) :: wide = 4_'  ab  '
  integer :: n
  n = 3
  print '(3("[",a,"]"))', adjustl(words), adjustr(words), trim(words(1)), trim(words(2)), repeat(words(3)(:n), n)
  print '(3("[",a,"]"))', max(words(1), words(3)(:n)), min(words(3)(:n), words(1), 'zz'), repeat('x', n - 3)
  print '(12i3)', len_trim(words), index(words, 'two'), index(words, 'o', back=.true.), index(words, '', [.true., .false., .true.])
  print '(12i3)', scan(words, ',w'), scan(words, 'et', .true.), verify(words, ' '), verify(words, ' otw', back=.true.)
  print '(6i4)', ichar(char(n + 197)), iachar(words(3)(n:n)), len(words(1)(n:)), len(trim(words(1)) // 'x'), len(words(n)(n:1))
  print '(4l2)', lge(words(1), words(2)), llt(words(3)(:n), words(3)), words(2) == '', words(2) > achar(n)
  print '(4i3,l2)', len_trim(wide), index(wide, 4_'b'), verify(wide, 4_' '), len_trim(adjustl(wide)), adjustr(wide) == 4_'    ab'
  print '(i3)', selected_char_kind(words(2))
  words(1) = adjustl(words(1))
  words(3) = adjustr(words(3))
  print '(3("[",a,"]"))', words
end program
