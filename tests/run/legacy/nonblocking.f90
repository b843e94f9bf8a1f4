! MPI_WAIT may fill a buffer that was passed only to an earlier call.
program nonblocking
  implicit none
  real :: buffer(2), total
  integer :: i, request
  total = 0
  buffer = 0
  do i = 1, 3
    call mpi_irecv(buffer, 2, request)
    total = total + buffer(1)
    call mpi_wait(request)
    total = total + 10 * buffer(1)
  end do
  print *, total
end program

subroutine mpi_irecv(buffer, count, request)
  real :: buffer(*)
  integer :: count, request
  integer(8) :: address
  common /pending/ address
  address = loc(buffer)
  request = count
end subroutine

subroutine mpi_wait(request)
  integer :: request
  integer(8) :: address
  real :: buffer(*)
  common /pending/ address
  pointer (at, buffer)
  at = address
  buffer(:request) = buffer(:request) + 1
end subroutine
