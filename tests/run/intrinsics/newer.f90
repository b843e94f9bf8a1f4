! REDUCE, OUT_OF_RANGE, degrees, ranges of Bessel functions, and GNU's procedures on files.
program newer
  use iso_c_binding, only: f_c_string
  implicit none
  integer :: m(2, 3) = reshape([1, 2, 3, 4, 5, 6], [2, 3]), values(13), fields(9), status, i
  real(8) :: angles(5) = [0d0, 30d0, 90d0, 180d0, -750d0], x = 2.5
  real :: edges(4) = [-128.5, -127.5, 126.5, 127.5]
  character(3) :: words(3) = ['abc', 'abd', 'xbd']
  character :: c

  print '(*(i7))', reduce(m, append), reduce(m, append, dim=2), reduce(m, append, 1, m > 4, -1)
  print '(a)', reduce(words, common)
  print '(*(l2))', out_of_range(edges, 0_1), out_of_range(edges, 0_1, .true.), out_of_range(m(:, 1) * 100, 0_1)
  print '(*(l2))', sind(angles) == [0d0, 0.5d0, 1d0, 0d0, -0.5d0], cosd(angles(3)) == 0, tand(angles(3) / 2) == 1
  print '(*(f9.5))', cotan(x), cotand(x), bessel_jn(1, 3, x), bessel_yn(0, 1, x)
  print '(*(i3))', (selected_logical_kind(8 * i), i = 1, 3), len(f_c_string('ab  ')), len(f_c_string('ab  ', .true.))

  open (10, file='bytes', access='stream')
  do i = 1, 3
    call fputc(10, words(3)(i:i))
  end do
  call fseek(10, -2, 1)
  status = fgetc(10, c)
  print '(a,2i3)', c, status, ftell(10)
  close (10)
  call chmod('bytes', 'u=rx,go=')
  call symlnk('bytes', 'other')
  call stat('other', values)
  print '(i3,o5,l2)', values(8), iand(values(3), int(o'777')), values(5) == getuid()
  print '(l2)', lstat('missing', values) /= 0
  call gmtime(86400 * 365 + 61, fields)
  print '(9i4)', fields
contains
  pure integer function append(a, b)
    integer, intent(in) :: a, b
    append = 10 * a + b
  end function

  pure character(3) function common(a, b)
    character(3), intent(in) :: a, b
    integer :: i
    do i = 1, 3
      common(i:i) = merge(a(i:i), '?', a(i:i) == b(i:i))
    end do
  end function
end program
