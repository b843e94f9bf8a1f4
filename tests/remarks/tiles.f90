! Peeled edges, tiles and rearranged points, each beside a twin that must stay as it is.
program tiles
  implicit none
  integer, parameter :: shift(0:8) = [0, 1, 0, -1, 0, 1, -1, -1, 1]
  integer, allocatable :: a(:,:), b(:,:), c(:,:), x(:), y(:), f(:,:,:), g(:,:,:), kept(:,:,:), work(:)
  integer :: n, short, i, j, q, left, step

  n = 701 + command_argument_count()
  allocate (a(n,n), b(n,n), c(n,n), x(n), y(n), f(0:8,n,9), g(0:8,n,9), kept(3,n,9), work(3 * n * 9 - 3))
  call reset

  do short = n - 701, 7
    do i = 1, short   !~ split: at its ends
      left = i - 1
      if (i == 1) left = short
      x(i) = x(i) + y(left) - 2 * y(modulo(i + 1, short) + 1) + y(min(i + 2, short)) + y(mod(i - 2 + short, short) + 1)
    end do
  end do
  do i = 1, n   !~ split, vectorized: at its ends
    if (i < n - 1) x(i) = x(i) + y(i+2)
    if (i >= 3) x(i) = 2 * x(i) - y(i-2)
  end do
  call show('tests')
  do i = 1, n   !~ not split
    if (i < n / 2) x(i) = x(i) + y(i+2)
  end do
  call show('test in the middle')
  do i = 1, n   !~ split: in segments
    x(i) = x(i) + y(mod(i + n / 3, n) + 1)
  end do
  call show('edges')
  call shifts(a(:n-1,:), b(2:,:))
  call shifts(a(:2,:), b(3:4,:))
  call show('shifts')

  do j = 1, n   !~ tiled
    do i = 1, j
      a(i,j) = b(j,i) - 2 * a(i,j)
    end do
  end do
  do j = 2, n   !~ not tiled
    do i = 1, n
      a(i,j) = ieor(a(j-1,i), b(i,j))
    end do
  end do
  do j = 1, n   !~ tiled
    x(j) = x(j) + j
    do i = j, n
      c(i,j) = b(j,i) + x(j)
    end do
    y(j) = c(n,j)
  end do
  call show('transposes')

  do q = 0, 1
    do j = 2, n - 1   !~ split: every third
      do i = 2 + mod(j + q, 2), n - 1, 2
        a(i,j) = ieor(a(i-1,j) + a(i,j-1), a(i,j+1))
      end do
    end do
  end do
  do j = 2, n - 1   !~ not split
    do i = 2, n - 1, 2
      b(i,j) = ieor(b(i-1,j) + b(i,j-1), b(i,j+1))
    end do
  end do
  call show('colours')

  ! The rows of a sparse matrix are too short for lanes.
  do j = 1, n - 1
    b(1,j) = j
    do i = x(j) + 1, x(j+1)   !~ not vectorized
      b(1,j) = b(1,j) + c(i,1) * c(y(i) + 1,2)
    end do
  end do
  call show('short rows')

  do j = 1, 9
    do i = 1, n
      f(:,i,j) = mod(i + j * shift, 13)
      kept(:,i,j) = i - j
    end do
  end do
  do step = 1, n / 200
    do j = 1, 9
      do i = 1, n   !~ vectorized
        do q = 0, 8   !~ unrolled
          g(q,i,j) = mod(sum(f(:,i,j)) + q * f(q,modulo(i - shift(q) - 1, n) + 1,j), 101)
        end do
      end do
    end do
    f = g
    do j = 1, 9
      do i = 1, n
        kept(:,i,j) = kept(:,i,j) + f(2:4,i,j)
      end do
    end do
    call count_up(work, n)
  end do
  print '(a,4(1x,i0))', 'points', f(3,n,9), sum(f(5,:,:)), digest(pack(kept, .true.)), digest(work)

contains
  subroutine shifts(from, to)
    integer, intent(in) :: from(:,:)
    integer, intent(inout) :: to(:,:)
    to = to + cshift(from, 1) - 3 * cshift(from, -2) + eoshift(from, 2, 7)
  end subroutine

  ! The last row is not whole.
  subroutine count_up(points, n)
    integer :: n, points(3,n,*), i, j
    do j = 1, 9
      do i = 1, n - j / 9
        points(1:3,i,j) = [i, j, step]
      end do
    end do
  end subroutine

  subroutine reset
    a = reshape([(mod(7 * i, 31), i = 1, size(a))], shape(a))
    b = reshape([(mod(5 * i, 23), i = 1, size(b))], shape(b))
    c = a - b
    x = [(mod(3 * i, 17), i = 1, size(x))]
    y = [(mod(11 * i, 29), i = 1, size(y))]
  end subroutine

  subroutine show(name)
    character(*), intent(in) :: name
    print '(a,4(1x,i0))', name, digest(pack(a, .true.)), digest(pack(b, .true.)), digest(pack(c, .true.)), digest(x)
    call reset
  end subroutine

  integer(8) function digest(values)
    integer, intent(in) :: values(:)
    integer :: at
    digest = sum([(int(values(at), 8) * (1 + mod(at, 97)), at = 1, size(values))])
  end function
end program
