! ERROR STOP inside an output list still flushes, although the statement holds its unit.
! status: 3
! stderr: ERROR STOP 3
program stop_in_list
  print *, 'before'
  print *, 'never ended', quit()
contains
  integer function quit()
    quit = 0
    error stop 3
  end function
end program
