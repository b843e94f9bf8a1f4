! The math functions of vector loops stay within 2 ULP of quadruple precision, with zeros, infinities and NaN right.
#ifndef KIND
#define KIND 4
#define MODULE_NAME single
#include "vector_accuracy.F90"
#undef KIND
#undef MODULE_NAME
#define KIND 8
#define MODULE_NAME double
#include "vector_accuracy.F90"

program vector_accuracy
  use single, only: check_single => check_all
  use double, only: check_double => check_all
  implicit none
  call check_single()
  call check_double()
end program vector_accuracy

#else
module MODULE_NAME
  implicit none
  integer, parameter :: wp = KIND, n = 6007
  character(len=5), parameter :: names(17) = [character(len=5) :: 'exp', 'log', 'log10', 'pow', 'sin', 'cos', 'tan', &
    'asin', 'acos', 'atan', 'atan2', 'sinh', 'cosh', 'tanh', 'erf', 'mod', 'hypot']
  integer(8) :: state = 1
contains

  function uniform()
    real(8) :: uniform
    state = mod(48271 * state, 2147483647_8)
    uniform = state / 2147483647d0
    state = mod(48271 * state, 2147483647_8)
    uniform = uniform + state / 2147483647d0**2
  end function uniform

  ! Numbers near the origin, near 1, of middling size and of any size, a fifth of them negative.
  function sample()
    real(wp) :: sample
    select case (int(5 * uniform()))
    case (0)
      sample = real(3 * uniform(), wp)
    case (1)
      sample = real(1 + (uniform() - 0.5d0) * 2d0**(-int(12 * uniform())), wp)
    case (2)
      sample = real(1.06d0 * log(huge(sample)) * uniform(), wp)
    case (3)
      sample = real(2d0**(45 * uniform() - 5), wp)
    case default
      sample = real(2d0**((2 * maxexponent(sample) + digits(sample)) * (uniform() - 1) + maxexponent(sample)), wp)
    end select
    if (uniform() < 0.2d0) sample = -sample
  end function sample

  subroutine choose(name, x, y)
    character(len=*), intent(in) :: name
    real(wp), intent(out) :: x(n), y(n)
    real(wp), volatile :: zero = 0
    real(wp) :: special(20)
    integer :: i

    do i = 1, n
      x(i) = sample()
      y(i) = sample()
      ! Powers that come near to overflow need the most bits of the logarithm.
      if (name == 'pow' .and. mod(i, 2) == 0) y(i) = real((2 * uniform() - 1) * log(huge(zero)) / log(abs(x(i))), wp)
    end do
    special(:10) = [zero, 1 / zero, zero / zero, tiny(zero) / 8, tiny(zero), huge(zero), 0.5_wp, 1.0_wp, 2.0_wp, 3.0_wp]
    special(11:) = -special(:10)
    x(:400) = reshape(spread(special, 1, 20), [400])
    y(:400) = reshape(spread(special, 2, 20), [400])
    x(401:600) = [(real(i * acos(0.0_16), wp), i = 1, 200)]
  end subroutine choose

  subroutine evaluate(name, x, y, z)
    character(len=*), intent(in) :: name
    real(wp), intent(in) :: x(n), y(n)
    real(wp), intent(out) :: z(n)
    include 'apply_function.inc'
  end subroutine evaluate

  subroutine reference(name, x, y, z)
    character(len=*), intent(in) :: name
    real(16), intent(in) :: x(n), y(n)
    real(16), intent(out) :: z(n)
    include 'apply_function.inc'
  end subroutine reference

  ! In units in the last place. It is huge where a zero, an infinity or a NaN is wrong.
  function error(found, exact)
    real(wp), intent(in) :: found
    real(16), intent(in) :: exact
    real(8) :: error
    real(wp) :: nearest
    nearest = real(exact, wp)
    if (exact /= exact .or. found /= found) then
      error = merge(0d0, huge(error), exact /= exact .and. found /= found)
    else if (exact == 0 .or. abs(nearest) > huge(nearest)) then
      error = merge(0d0, huge(error), found == nearest .and. sign(1.0_wp, found) == sign(1.0_wp, nearest))
    else
      error = real(abs(found - exact) / 2.0_16**(max(exponent(exact), minexponent(found)) - digits(found)), 8)
    end if
  end function error

  subroutine check_all()
    real(wp) :: x(n), y(n), z(n)
    real(16) :: exact(n)
    integer :: f, i

    do f = 1, size(names)
      call choose(names(f), x, y)
      call evaluate(names(f), x, y, z)
      call reference(names(f), real(x, 16), real(y, 16), exact)
      i = maxloc([(error(z(i), exact(i)), i = 1, n)], 1)
      if (error(z(i), exact(i)) <= 2) then
        print '(a, i2, a)', names(f), wp, ' ok'
      else
        print *, names(f), x(i), y(i), z(i), exact(i)
      end if
    end do

    ! Results that a float holds exactly come out exactly.
    x = 10
    y = [(mod(i, 11), i = 1, n)]
    call evaluate('pow', x, y, z)
    call evaluate('log10', z, y, x)
    print '(a, 2l2)', 'powers of ten', all(z == 10.0_wp**nint(y)), all(x == y)
  end subroutine check_all

end module MODULE_NAME
#endif
