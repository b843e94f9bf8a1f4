! The intrinsics that build one array from others, also when the result overwrites an argument.
program rearranging
  implicit none
  type pair
    integer :: key
    character(2) :: tag
  end type
  integer :: a(3,4), b(4,2), v(5), i, dim
  integer, allocatable :: c(:,:)
  type(pair) :: p(3)
  character(2) :: s(3) = ['ab', 'cd', 'ef']
  a = reshape([(i, i=1,12)], [3, 4])
  b = reshape(a(1, :), [4, 2], pad=[0, -1, -2])
  v = [(i*i, i=1,5)]
  print '(24i4)', b, transpose(a), reshape(a, [2, 2, 3], order=[3, 1, 2]), reshape(a(:, ::2) + 1, [2, 3])
  print '(24i4)', matmul(a, b), matmul(v(:3), a), matmul(a, v(:4)), matmul(transpose(b), transpose(a))
  print '(6l2)', matmul(a > 10, b < -1)
  do i = -7, 7, 3
    print '(10i3)', cshift(v, i), eoshift(v, i, -1)
  end do
  do dim = 1, 2
    print '(24i3)', cshift(a, 1, dim), eoshift(a, -1, dim=dim), spread(v(:2), dim, 3), spread(a(:2, :2), dim + 1, 2)
  end do
  print '(24i3)', cshift(a, [1, -1, 0, 5]), eoshift(a, [1, -2, 9], [-1, -2, -3], 2)
  print '(24i3)', pack(a, mod(a, 3) == 0), pack(v, v > 9, -v), pack(v, .true.), unpack(v, mod(a, 4) == 0, 0), spread(7, 1, 2)
  p = [(pair(i, s(i)), i=1,3)]
  p = cshift(p, 1)
  print '(6(i2,a3))', p, merge(p, pair(0, '--'), p%key > 1)
  print '(9a3)', eoshift(s, 1), pack(s, s > 'b'), transfer(s, 'xyz', 2), transfer(v(3)*7281, 'ab')
  print '(5i12)', transfer(real(v(1)), 0), transfer(real(v(2), 8), v), size(transfer(s, v)), transfer(v, 0)
  v = cshift(v, 2)
  a(:, :3) = transpose(a(:, :3))
  c = a(:2, :2)
  c = matmul(c, c)
  print '(24i4)', v, a, c
  call bounds(a(2:, ::2), a)
contains
  subroutine bounds(x, y)
    integer :: x(0:, -1:), y(2:4, *), dim
    integer, allocatable :: z(:,:), w(:,:)
    integer, target :: t(4)
    integer, pointer :: q(:)
    allocate (z(5:4, 2:3))
    print '(24i3)', lbound(x), ubound(x), shape(x), size(x), lbound(y), lbound(z), ubound(z), lbound(x + 1), ubound(x(:, :))
    print '(24i3)', (lbound(x, dim), ubound(x, dim), size(x, dim), lbound(y, dim), dim=1,2), storage_size(x), sizeof(x)
    call move_alloc(z, w)
    q => t(::2)
    print '(7l2,2i3)', allocated(z), allocated(w), associated(q), associated(q, t), associated(q, t(1:3:2)), &
      is_contiguous(x), is_contiguous(w), ubound(w)
  end subroutine
end program
