! Interchange, fusion, splitting and rerolling, each beside a twin that must stay as it is.
program restructuring
  implicit none
  integer, allocatable :: a(:,:), b(:,:), x(:), y(:)
  integer :: n, inc, i, j, k, left

  n = 301 + command_argument_count()
  inc = 1 + command_argument_count()
  allocate (a(0:n+1,0:n+1), b(0:n+1,0:n+1), x(4*n+4), y(4*n+4))

  call reset
  do i = 1, n   !~ interchanged
    do j = 1, n
      a(i,j) = a(i,j-1) + b(i,j)
    end do
  end do
  call show('interchange')
  do i = 1, n   !~ interchanged
    do j = 1, n
      a(i,j) = ieor(a(i-1,j+1), b(i,j))
    end do
  end do
  call show('interchange by reversal')
  do i = 1, n   !~ not interchanged
    do j = 1, n
      a(i,j) = ieor(a(i-1,j+1), a(i,j-1))
    end do
  end do
  call show('no interchange')

  do k = inc - 3, inc + 2
    do i = 3, n - 3   !~ interchanged
      do j = 1, i + k
        a(i,j) = ieor(a(i,j-1), b(i,j) + j)
      end do
    end do
    do i = 3, n - 3   !~ interchanged
      do j = i + k, n
        a(i,j) = ieor(a(i-1,j), b(i,j) + i)
      end do
    end do
    do i = 1, n   !~ interchanged
      do j = 1, n - 2 - i + k
        b(i,j) = ieor(b(i,j), a(i,j) + j)
      end do
    end do
    do i = 3, n - 3   !~ interchanged
      do j = i + k, 1, -1
        b(i,j) = ieor(b(i,j+1), a(i,j) + i)
      end do
    end do
  end do
  call show('triangles')
  do i = 1, n   !~ not interchanged
    do j = i, n
      a(i,j) = ieor(a(i-1,j+1), a(i,j-1))
    end do
  end do
  call show('no triangle')

  do i = n, 1, -1   !~ reversed
    x(i) = 3 * y(i) + i
  end do
  do i = 1, n   !~ fused
    y(i) = x(i) - i
  end do
  call show('reversal')
  do i = n, 1, -1   !~ not reversed
    x(i+1) = x(i) + y(i)
  end do
  do i = n, 1, -1   !~ not reversed
    if (y(i) > 3) left = i
  end do
  x(1) = left
  call show('no reversal')

  do i = 1, n
    x(i) = 3 * y(i)
  end do
  do i = 1, n   !~ fused
    y(i) = x(i) + i
  end do
  call show('fusion')
  do i = 1, n
    x(i) = 3 * y(i)
  end do
  do i = 1, n   !~ not fused
    y(i) = x(i+1) + i
  end do
  call show('no fusion')

  do i = 1, n   !~ split, vectorized
    left = i - 1
    if (left < 1) left = n
    x(i) = y(left) - y(mod(i, n) + 1)
  end do
  call show('segments')
  do i = 1, n   !~ not split
    x(i) = y(mod(i * i, n) + 1)
  end do
  call show('no segments')

  do k = 1, n
    do j = 1, n   !~ split, threaded
      do i = 1, n   !~ split, vectorized
        a(i,j) = min(a(i,j) + 1, a(i,k) + abs(a(k,j)) - 2)
      end do
    end do
  end do
  call show('crossing')
  do i = inc + 1, n   !~ not split
    x(i) = x(i) - x(inc)
  end do
  call show('no crossing')

  do i = 1, 4 * n, 4   !~ vectorized
    x(i) = x(i) + 2 * y(i)
    x(i+1) = x(i+1) + 2 * y(i+1)
    x(i+2) = x(i+2) + 2 * y(i+2)
    x(i+3) = x(i+3) + 2 * y(i+3)
  end do
  call show('rerolled')
  do i = 1, 4 * n, 2
    x(i) = x(i) + i * y(i)
    x(i+1) = x(i+1) + i * y(i+1)
  end do
  call show('not rerolled')

  do k = inc, 2 * inc
    do i = 1, n   !~ vectorized
      x(i*k) = x(i*k) + y(i)
    end do
  end do
  call show('unit step')

  do i = 1, n - 1
    do j = i + 1, n   !~ vectorized: sum
      if (y(i) < y(j)) then
        x(i) = x(i) + y(j)
        x(j) = x(j) - y(i)
      end if
    end do
  end do
  call show('pairs')
  do i = 1, n - 1
    do j = i - 1, n   !~ not vectorized
      if (j > 0) x(j) = ieor(x(j), x(i))
      x(i) = x(i) + y(j+1)
    end do
  end do
  call show('ordered pairs')
contains
  subroutine reset
    a = reshape([(mod(7 * i, 31), i = 1, size(a))], shape(a))
    b = reshape([(mod(5 * i, 23), i = 1, size(b))], shape(b))
    x = [(mod(3 * i, 17), i = 1, size(x))]
    y = [(mod(11 * i, 29), i = 1, size(y))]
  end subroutine

  subroutine show(name)
    character(*), intent(in) :: name
    print '(a,3(1x,i0))', name, digest(pack(a, .true.)), digest(x), digest(y)
    call reset
  end subroutine

  integer(8) function digest(values)
    integer, intent(in) :: values(:)
    integer :: at
    digest = sum([(int(values(at), 8) * (1 + mod(at, 97)), at = 1, size(values))])
  end function
end program
