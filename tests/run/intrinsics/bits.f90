! The bit intrinsics at the ends of their ranges.
program bits
  implicit none
  integer :: n
  do n = 0, 32, 8
    call words(-305419896, 1234567, n)
  end do
  call small(-77_1, 3)
  call large(-77_16, 100)
contains
  subroutine words(i, j, n)
    integer :: i, j, n, k
    print '(12z9)', ishft(i, n), ishft(i, -n), ishftc(i, n), ishftc(i, -n), ishftc(i, -n/2, max(n, 1)), shiftl(i, n), &
      shiftr(i, n), shifta(i, n), dshiftl(i, j, n), dshiftr(i, j, n), maskl(n), maskr(n)
    k = j
    call mvbits(i, 0, n, k, 32 - n)
    print '(9z9,5l2)', ibits(i, 32 - n, n), ibset(j, n/2), ibclr(i, n/2), iand(i, j), ior(i, j), ieor(i, j), not(i), &
      merge_bits(i, j, maskr(n)), k, btest(i, n/2), bge(i, j), bgt(j, j), ble(i, j), blt(j, i)
    print '(4i3)', leadz(maskr(n)), trailz(maskl(n)), popcnt(shiftr(i, n)), poppar(shiftr(i, n))
  end subroutine
  subroutine small(i, n)
    integer(1) :: i
    integer :: n
    print '(8i5)', ishft(i, -n), ishft(i, 5 + n), ishftc(i, n), shifta(i, n), ibits(i, n, 5), leadz(-i), popcnt(i), trailz(i - i)
  end subroutine
  subroutine large(i, n)
    integer(16) :: i
    integer :: n
    print '(3z33,2i4)', ishft(i, -n), ishftc(i, n), ibits(i, 3, n), leadz(-i), popcnt(i)
  end subroutine
end program
