! A write that fails is an error of its statement.
! status: 2
! stderr: No space left on device
program full_disk
  integer :: status
  character(40) :: message
  open (10, file='/dev/full', action='write')
  write (10, *, iostat=status, iomsg=message) 'lost'
  print *, status, trim(message)
  write (10, *) 'lost too'
  print *, 'not reached'
end program
