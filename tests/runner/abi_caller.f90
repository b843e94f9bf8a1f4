! Calls abi_callee.f90 through each part of the calling convention that Fortran leaves open.
program caller
  implicit none
  interface
    subroutine number(a, step)
      integer :: a(:)
      integer, optional :: step
    end subroutine
  end interface
  character(5), external :: reversed
  complex, external :: square
  complex(8), external :: double_square
  integer :: calls, a(2, 3)
  common /counts/ calls
  character(5) :: text

  calls = 6
  text = reversed('abc')
  print '(a, i2)', text, calls
  print '(4f5.1)', square((1.0, 2.0)), double_square((1d0, 2d0))
  call number(a(1, :))
  call number(a(2, :), 2)
  a(1, :) = 2*a(1, :) - 1
  print '(3i3)', a(1, :), a(2, :)
  call choose(2, *10, *20)
10 stop 1
20 print '(a)', 'second return'
end program
