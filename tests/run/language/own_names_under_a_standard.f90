! flags: -std=f95
! Fortran 95 has no GAMMA or FLUSH, so these are the program's own. SQRT is still the intrinsic.
real function gamma(x)
  gamma = x + 100
end function

subroutine flush(n)
  print '(a, i2)', 'own flush', n
end subroutine

real :: gamma
call flush(6)
print '(2f6.1)', gamma(3.0), sqrt(4.0)
end
