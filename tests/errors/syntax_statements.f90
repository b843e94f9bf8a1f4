program statements
  intger i             !~ error: not the start of any statement
  real :: shared[*]    !~ error: not supported yet: coarrays
  x = (1 + 2           !~ error: never closed
  call f(a b)          !~ error: expected `,` or `)`, found `b`
end program
