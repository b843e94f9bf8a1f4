! The elemental numeric intrinsics in each real kind, on values that the compiler cannot fold.
#define CHECK(k) block; integer, parameter :: wp = k
program numbers
  implicit none
  call integers(-17, 5)
  CHECK(4)
#include "numbers.inc"
  end block
  CHECK(8)
#include "numbers.inc"
  end block
  CHECK(16)
#include "numbers.inc"
  end block
contains
  subroutine integers(i, j)
    integer :: i, j
    print '(20i5)', abs(i), mod(i, j), modulo(i, j), modulo(j, i), modulo(-i, -j), modulo(3*j, -j), sign(j, i), &
      sign(i, j), dim(i, j), dim(j, i), max(i, j, 0), min(i, j, 0), merge(i, j, i > j)
    print '(3i5)', selected_int_kind(j), selected_int_kind(j*j), selected_int_kind(j*j*j)
    print '(5i5)', selected_real_kind(j), selected_real_kind(2*j), selected_real_kind(5*j, 400), &
      selected_real_kind(j*j*j), selected_real_kind(r=j*9999)
  end subroutine
end program
