! What the statements in table.txt work on.
module state
  use ieee_arithmetic
  type box
    real(8), allocatable :: v(:)
  end type
  type point
    real(8) :: weight
    integer :: tag
  end type
  integer :: n, m = 200, q = 4
  integer(16) :: h
  integer, allocatable :: k(:)
  real, allocatable :: f(:)
  real(8) :: s, small(20)
  real(8), allocatable :: x(:), y(:), d(:), a(:, :), b(:, :)
  real(16), allocatable :: u(:)
  complex(8), allocatable :: z(:), w(:), za(:, :), zb(:, :)
  logical, allocatable :: l(:)
  character(20000) :: t, v
  character(80) :: c, e
  character(:), allocatable :: g
  character(12), allocatable :: names(:)
  type(box) :: p1(1000), p2(1000)
  type(point) :: pts(20000)
  class(*), allocatable :: o
  namelist /nl/ small, q, c
contains
  subroutine start
    n = m * m; s = 0.7; h = 1; c = 'ZYXWV'; e = 'ZYXWW'
    x = [(mod(i * 7919, 10007) / 10007d0 + 1d-5, i = 1, n)]
    y = x; f = x; u = x; l = x > 0.5; small = x(1:20); z = cmplx(x, 1 - x, 8); w = z
    a = reshape(x, [m, m]); b = a; za = a; zb = a
    k = [(1 + mod(i * 7919, n), i = 1, n)]
    forall (i = 1:len(t)) t(i:i) = achar(97 + mod(i * i / 7, 26))
    names = [(t(1 + mod(i, 999):12 + mod(i, 999)), i = 1, n)]
    p1 = box(x(1:8))
  end subroutine
end module
