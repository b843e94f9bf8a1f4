! Complex loops whose lanes may take any order, each beside a twin in which the place of a lane matters.
! environment: FARRO_VECTOR=avx2
! not on: aarch64, since it has no AVX2
#ifndef KIND
program complex_lanes
  implicit none
  call short(37 + command_argument_count())
  call long(37 + command_argument_count())
contains
  subroutine short(n)
#define KIND 4
#include "complex_lanes.F90"
  end subroutine
  subroutine long(n)
#undef KIND
#define KIND 8
#include "complex_lanes.F90"
  end subroutine
end program
#else
    integer :: n, i, twin
    complex(KIND) :: a(n), b(n), c(n), turn
    real(KIND) :: r(n)
    turn = cmplx(n - 35, -3)
    do twin = 1, 8
      a = [(cmplx(mod(5 * i, 11), mod(3 * i, 7) - 2), i = 1, n)]
      b = [(cmplx(i - 9, mod(i * i, 13)), i = 1, n)]
      r = [(mod(i, 5), i = 1, n)]
      c = 0
      select case (twin)
      case (1)
        c = turn * (a - b) + conjg(a) * b
      case (2)
        c = turn * (a - b) * r
      case (3)
        c = merge(a, 2 * b, real(a) > aimag(b))
      case (4)
        where (real(a) > aimag(b)) c = a * b
      case (5)
        c = cmplx(aimag(a), 1, KIND)
      case (6)
        do i = 1, n
          c(i) = a(i) * i
        end do
      case (7)
        do i = 1, n
          c(i) = a(i) * b(i)
          r(i) = aimag(c(i))
        end do
      case (8)
        c = a(n:1:-1) * b
      end select
      print '(3(i0,1x))', nint(sum([(i * real(c(i)), i = 1, n)])), nint(sum([(i * aimag(c(i)), i = 1, n)])), &
        nint(sum([(i * r(i), i = 1, n)]))
    end do
#endif
