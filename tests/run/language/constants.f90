! Everything printed here is evaluated by the compiler.
program constants
  implicit none
  integer, parameter :: dp = selected_real_kind(15), qp = selected_real_kind(30)
  integer :: i, j
  type :: point
    integer :: id = 7
    real :: at(2) = 0.5
    character(4) :: name = 'none'
  end type
  real(dp), parameter :: pi = 4 * atan(1.0_dp), e = exp(1.0_dp)
  real(dp), parameter :: curves(*) = [sin(pi / 6), log10(1000.0_dp), tanh(0.3_dp), asinh(1e-9_dp), 2**0.5_dp, &
                                      erf(0.5_dp), acos(-0.3_dp), hypot(3.0_dp, 4.0_dp), atan2(-1.0_dp, -2.0_dp)]
  complex(dp), parameter :: z = (3, -4), zs(*) = [sqrt(z), exp(z), z**3, 1 / z, asin(z), atanh(z), cos(z)]
  integer, parameter :: table(0:2, 3) = reshape([((10 * i + j, i = 0, 2), j = 1, 3)], [3, 3])
  integer, parameter :: turned(*) = [transpose(table), cshift(table(:, 1), 1), eoshift(table(1, :), -1, 9)]
  integer, parameter :: reduced(*) = [sum(table, 2), maxloc(table), minval(table, table > 11), count(table > 12), &
                                      matmul(table, [1, 0, -1]), findloc(table(2, :), 22), pack(table, table < 3)]
  integer, parameter :: bits(*) = [ishftc(6, -2, 4), ibits(-1, 3, 4), leadz(1), popcnt(255), int(z'7f'), &
                                   modulo(-7, 3), transfer(1.0, 0), shifta(-8, 1), maskl(2), dshiftl(1, -1, 2)]
  integer, parameter :: model(*) = [digits(pi), exponent(8.0), range(1_8), precision(1.0_qp), lbound(table), &
                                    storage_size(point()), selected_int_kind(10), nint(-2.5), ceiling(-2.5)]
  character(*), parameter :: word = '  fold' // repeat('!', 2)
  character(8), parameter :: words(*) = [character(8) :: adjustl(word), word(3:4), achar(65), trim('x  ') // 'y']
  type(point), parameter :: points(2) = [point(), point(name='far', at=[3, 4])]
  real, parameter :: edges(*) = [epsilon(1.0), tiny(1.0), huge(1.0), nearest(1.0, -1.0), spacing(8.0), norm2(points(2)%at)]

  print '(es23.15)', pi, e, curves
  print '(2es22.13)', zs
  print '(es16.8)', edges
  print '(20i4)', turned
  print '(20i4)', reduced
  print '(5i12)', bits
  print '(20i5)', model
  print '(4(a,"|"),3i3)', words, index(word, '!', back=.true.), verify(word, ' '), len_trim(word)
  do i = 1, 2
    print '(i2,2f4.1,1x,a,i3)', points(i), table(i, i)
  end do
end program
