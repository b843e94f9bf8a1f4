! Every real edit descriptor, on values at the edges of rounding, range and field width.
program real_output
  implicit none
  character(24), parameter :: formats(*) = [character(24) :: 'f8.2', 'f4.3', 'f3.0', 'f0.3', '2pf12.3', '-2pf9.3', &
    'e11.4', 'e9.4', 'e12.3e1', 'e13.3e4', '1pe11.3', '-1pe11.3', '3pe12.3', 'd11.3', 'es11.3', 'es8.0', 'en12.2', &
    'en9.0', 'g11.3', '1pg11.3', 'g12.4e3', 'sp,f7.1', 'dc,es10.2', 'ru,f8.1', 'rd,es9.1', 'rz,es10.1', 'rc,f8.1', &
    'rn,f8.1', 'f30.25', 'es32.24']
  real(8) :: values(16), zero
  integer :: i, j
  zero = 0
  values = [0d0, -zero, 1d0, 0.25d0, -0.125d0, 0.1d0, 0.09996d0, 9.9996d0, 999.6d0, -12345.678d0, 1d-5, 1d100, &
    -2.5d-300, 1/zero, -1/zero, zero/zero]
  do i = 1, size(formats)
    write (*, '(a)') trim(formats(i))
    do j = 1, size(values)
      if (abs(values(j)) > 1d99 .and. formats(i) == 'f0.3') cycle
      write (*, '('//formats(i)//',"|")', advance='no') values(j)
      if (mod(j, 8) == 0) write (*, *)
    end do
  end do
  do j = 1, size(values)
    print *, values(j), real(values(j)), cmplx(values(j), 1, 8)
  end do
  print '(g0,1x,g0.4)', 1.5, 1.5d0, 1e20, 123456d0
  print '(f0.0)', huge(1.0)
  print *, huge(1d0), tiny(1d0), tiny(1.0)/4
  print *, 1/3._16, huge(1._16), (1._16, -2._16)
end program
