module structures
  use iso_c_binding
  implicit none
  type, bind(c) :: big
    real(c_double) :: x
    integer(c_int) :: n
    real(c_float) :: f(3)
    character(c_char) :: tag
  end type
  type, bind(c) :: pair
    integer(c_long) :: a, b
  end type
  interface
    type(big) function doubled(s, step, x, t) bind(c)
      import
      type(big), value :: s, t
      integer(c_int), value :: step
      real(c_double), value :: x
    end function
    integer(c_long) function crowded(a, b, c, d, e, p, f) bind(c)
      import
      integer(c_long), value :: a, b, c, d, e, f
      type(pair), value :: p
    end function
    real(c_float) function packed(a, b, c, d, e, f, g, p, z, x, h, i, q, k) bind(c)
      import
      integer(c_long), value :: a, b, c, d, e, f, g, k
      type(pair), value :: p
      complex(c_float), value :: z, h, i, q
      real(c_float), value :: x
    end function
    real(c_double) function call_back() bind(c)
      import
    end function
  end interface
  ! Arrays as initial targets.
  integer, target :: table(0:3, 2) = reshape([1, 2, 3, 4, 5, 6, 7, 8], [4, 2])
  integer, pointer :: whole(:, :) => table, row(:) => table(3:0:-2, 2)
contains
  real(c_double) function from_c(before, s, scale, p, after) bind(c)
    integer(c_int), value :: before
    type(big), value :: s
    real(c_double), value :: scale
    type(pair), value :: p
    integer(c_int) :: after
    s%n = s%n + before
    after = after + s%n + ichar(s%tag)
    from_c = scale*(s%x + sum(s%f)) + 1000*p%a + 10000*p%b
  end function
end module
program c_structures
  use structures
  implicit none
  type(big) :: s
  integer :: after
  s = doubled(big(1, 2, [3, 4, 5], 'a'), 10, 0.25d0, big(6, 7, [8, 9, 10], 'b'))
  print '(f5.2, i3, 3f5.1, a2)', s
  print '(i0)', crowded(1_c_long, 2_c_long, 3_c_long, 4_c_long, 5_c_long, pair(6, 7), 8_c_long)
  print '(f0.1)', packed(1_c_long, 2_c_long, 3_c_long, 4_c_long, 5_c_long, 6_c_long, 7_c_long, pair(8, 9), (1., 2.), 3., &
                         (4., 5.), (6., 7.), (8., 9.), 2_c_long)
  after = 0
  print '(2f10.2)', call_back(), from_c(1, s, 2d0, pair(1, 1), after)
  row(1) = 9
  print '(*(i0, 1x))', after, s%n, lbound(whole), whole(3, :), row, size(row)
end program
