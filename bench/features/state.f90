! What the statements in table.txt work on. No size is known until the program runs.
module state
  type box
    real(8), allocatable :: v(:)
  end type
  type point
    real(8) :: weight
    integer :: tag
  end type
  integer :: n, m, q = 4, total
  integer(16) :: h
  integer, allocatable :: k(:), ks(:)
  real, allocatable :: f(:)
  real(8) :: s, small(20)
  real(8), allocatable :: x(:), y(:), d(:), a(:, :), b(:, :)
  real(16), allocatable :: u(:)
  complex(8), allocatable :: z(:), w(:), za(:, :), zb(:, :)
  logical :: yes
  logical, allocatable :: l(:), la(:, :)
  character(:), allocatable :: t, v, g
  character(80) :: c, e
  character(12), allocatable :: names(:)
  type(box) :: p1(1000), p2(1000)
  type(point), allocatable :: points(:)
  class(*), allocatable :: o
  namelist /nl/ small, q, c
contains
  ! Matrices get `side` rows and columns, vectors as many elements as those, and `t` and `v` get `length` letters.
  subroutine start(side, length)
    integer :: side, length
    m = side; n = m * m; s = 0.7; h = 1; c = 'ZYXWV'; e = 'ZYXWW'
    x = [(mod(i * 7919, 10007) / 10007d0 + 1d-5, i = 1, n)]
    y = x; f = x; u = x; l = x > 0.5; small = [(i / 7d0, i = 1, 20)]; z = cmplx(x, 1 - x, 8); w = z
    a = reshape(x, [m, m]); b = a; za = a; zb = a; la = a > 0.5
    k = [(1 + mod(i * 7919, n), i = 1, n)]; ks = k
    t = repeat(' ', length)
    forall (i = 1:length) t(i:i) = achar(97 + mod(i * i / 7, 26))
    v = t
    names = [(repeat(achar(97 + mod(i, 3)), 2) // repeat(achar(97 + mod(i * 7, 26)), 10), i = 1, n)]
    points = [(point(x(i), i), i = 1, n)]
    p1 = box(x(1:8))
    close (10)
  end subroutine

  ! Opens unit 10 on a new file.
  subroutine scratch(access, form)
    character(*) :: access, form
    if (access == 'direct') then
      open (10, status='scratch', access=access, form=form, recl=8 * n)
    else
      open (10, status='scratch', access=access, form=form)
    end if
  end subroutine

  ! The number of the record for call `r`. A file holds about a megabyte, and then starts again.
  integer function record(r)
    integer :: r
    record = 1 + iand(r - 1, records() - 1)
  end function

  integer function records()
    records = merge(8192, 4, n < 1000)
  end function

  pure real(8) function add(first, second)
    real(8), intent(in) :: first, second
    add = first + second
  end function
end module
