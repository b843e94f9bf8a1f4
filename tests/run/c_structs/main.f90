! Structures and complex numbers go to C and back by value, in each of the ways that the processors have.
module twins
  use iso_c_binding
  implicit none
  type, bind(c) :: floats
    real(c_float) :: x, y, z
  end type
  type, bind(c) :: doubles
    real(c_double) :: v(4)
  end type
  type, bind(c) :: mixed
    real(c_float) :: x
    integer(c_int) :: k
    real(c_double) :: y
  end type
  type, bind(c) :: large
    integer(c_long) :: k(3)
    real(c_double) :: y
  end type
contains
  complex(c_float) function f_complex(z, s) bind(c)
    complex(c_float), value :: z
    real(c_float), value :: s
    f_complex = z * s
  end function

  type(floats) function f_floats(k, a) bind(c)
    integer(c_int), value :: k
    type(floats), value :: a
    f_floats = floats(a%z, a%y * k, a%x)
  end function

  type(doubles) function f_doubles(s) bind(c)
    real(c_double), value :: s
    f_doubles = doubles([1, 2, 3, 4] * s)
  end function

  type(mixed) function f_mixed(a, s) bind(c)
    type(mixed), value :: a
    real(c_double), value :: s
    f_mixed = mixed(-a%x, 2 * a%k, a%y * s)
  end function

  type(large) function f_large(k, s) bind(c)
    integer(c_long), value :: k
    real(c_double), value :: s
    f_large = large([k, 2 * k, 3 * k], s)
  end function
end module

program c_structs
  use twins
  implicit none
  procedure(f_complex), bind(c) :: c_complex
  procedure(f_floats), bind(c) :: c_floats
  procedure(f_doubles), bind(c) :: c_doubles
  procedure(f_mixed), bind(c) :: c_mixed
  procedure(f_large), bind(c) :: c_large
  print '(2f6.1)', c_complex((1., 2.), 3.)
  print '(3f6.1)', c_floats(5, floats(1, 2, 3))
  print '(4f6.1)', c_doubles(1d0)
  print '(f6.1, i3, f6.1)', c_mixed(mixed(1, 2, 3), 4d0)
  print '(3i3, f6.1)', c_large(1_c_long, 7d0), f_large(5_c_long, 0d0)
end program
