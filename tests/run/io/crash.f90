! A crash flushes the output and names its line.
! flags: -g
! status: 139
! stderr: SIGSEGV
! stderr: crash.f90:13
program crash
  integer, target :: cell
  integer, pointer :: p
  p => cell
  print *, 'before'
  if (command_argument_count() == 0) nullify (p)
  ! The store is through a null pointer.
  p = 1
  print *, cell
end program
