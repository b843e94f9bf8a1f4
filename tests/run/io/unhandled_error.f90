! An error that the statement does not handle names its line and unit, after all earlier output.
! status: 2
! stderr: unhandled_error.f90:7: Fortran runtime error: Bad integer for item 2 in list input (unit = 5
program unhandled_error
  integer :: i, j
  print *, 'before'
  read (*, *, end=10) i, j
10 print *, 'after'
end program
