! The procedures that abi_caller.f90 calls.
character(*) function reversed(text)
  character(*) :: text
  integer :: calls, i
  common /counts/ calls
  calls = calls + 1
  reversed = ''
  do i = 1, len(text)
    reversed(i:i) = text(len(text)+1-i:)
  end do
end function

complex function square(z)
  complex :: z
  square = z*z
end function

complex(8) function double_square(z)
  complex(8) :: z
  double_square = z*z
end function

subroutine number(a, step)
  integer :: a(:), i
  integer, optional :: step
  a = [(i, i = 1, size(a))]
  if (present(step)) a = a*step
end subroutine

subroutine choose(k, *, *)
  return k
end subroutine
