! Values that are built straight in their destination, each beside a twin whose right side can see the destination.
module shared
  implicit none
  integer :: global(3) = [1, 2, 3]
contains
  pure function reversed(v)
    integer, intent(in) :: v(:)
    integer :: reversed(size(v)), i
    do i = 1, size(v)
      reversed(i) = v(size(v) + 1 - i)
    end do
  end function
  function reversed_global() result(r)
    integer :: r(3), i
    do i = 1, 3
      r(i) = global(4 - i)
    end do
  end function
end module
program destinations
  use shared
  implicit none
  integer :: i, shift, v(3), w(3), m(10, 10), p(10, 10), q(10, 10), twin(3)
  integer, target :: t(3)
  integer, pointer :: alias(:)
  integer, allocatable :: grown(:), table(:, :)
  character(7) :: line, word
  equivalence (w, twin)
  v = reversed(global)
  v = reversed(v)
  global = reversed_global()
  t = v
  alias => t
  t = reversed(alias)
  twin = v
  w = reversed(twin)
  print '(12i2)', v, global, t, w
  v = from_host()
  associate (same => v)
    v = reversed(same)
  end associate
  allocate (grown(0:2))
  grown = reversed(v)
  print '(7i2)', v, grown, lbound(grown)
  grown = reversed([v, 7])
  print '(5i2)', grown, lbound(grown)
  m = reshape([(mod(i*i, 7), i = 1, 100)], [10, 10])
  p = transpose(m) + 1
  q = matmul(m, p)
  p = matmul(m, p)
  table = matmul(m(:9, :), q(:, :2))
  grown = maxval(table, dim=2)
  print '(l1, 3(1x, i0))', all(p == q), shape(table), sum(grown)
  grown = maxval(m, dim=2)
  print '(10i2)', grown
  do shift = -4, 4, 4
    w = [1, 2, 3]
    v = cshift(t, shift)
    table = cshift(m(:2, :3), shift, 2)
    print '(9i2)', v, table
  end do
  v = unpack(t, [.true., .false., .true.], 0)
  v = unpack(v, [.false., .true., .true.], 9)
  print '(3i2)', v
  word = 'abc'
  line = trim(word) // '-' // word(:shift - 6)
  print '(3a)', '[', line, ']'
  line = word(:5) // line(:4)
  print '(3a)', '[', line, ']'
  line = 'ab'
  line = trim(line) // word(2:3)
  call prefix(line, line)
  print '(3a)', '[', line, ']'
  line = word // 'more'
  print '(3a, 3l2)', '[', line, ']', line == 'abc', line < 'b', line(:shift - 8) == ''
contains
  subroutine prefix(to, from)
    character(*) :: to, from
    to = '> ' // from
  end subroutine
  function from_host()
    integer :: from_host(3)
    from_host = 0
    from_host(1) = v(3)
    from_host(2:) = v(:2)
  end function
end program
