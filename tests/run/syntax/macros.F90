#define PASTE(a,b) a/**/b
#define QUOTE(a) "a"
#define LARGER(a,b) merge(a, b, a > b)
#define LEVEL 3
program macros
  integer :: PASTE(to,tal) = LARGER(LARGER(1, LEVEL), \
    2)
#if defined(LEVEL) && LEVEL * 2 == 6 && !defined OTHER
  print '(a,i2,i3)', QUOTE(total) // ' LEVEL', total, __LINE__
#else
  this is never read
#endif
end program
