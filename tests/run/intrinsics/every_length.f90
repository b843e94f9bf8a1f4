! Short arrays and strings take other ways through the code than long ones. Each line sums results over many lengths.
module kernels
  implicit none
  integer(8) :: sums(22) = 0
contains
  subroutine note(line, values)
    integer :: line, values(:), i
    do i = 1, size(values)
      sums(line) = mod(sums(line) * 31 + values(i) + 1000, 1000003_8)
    end do
  end subroutine

  subroutine characters(n, t, v, gap)
    integer :: n, i
    character(n) :: t, v
    character :: gap
    v = repeat('.', n)
    do i = 1, n
      if (t(i:i) >= 'a' .and. t(i:i) <= 'z') v(i:i) = achar(iachar(t(i:i)) - 32)
    end do
    call note(1, [(ichar(v(i:i)), i = 1, n)])
    do i = 1, n
      v(i:i) = t(n + 1 - i:n + 1 - i)
    end do
    call note(2, [(ichar(v(i:i)), i = 1, n)])
    do i = 1, n
      if (ichar(t(i:i)) > 200 .or. t(i:i) < gap) then
        v(n + 1 - i:n + 1 - i) = gap
      else if (ichar(t(i:i)) /= 300) then
        v(n + 1 - i:n + 1 - i) = t(i:i)
      end if
    end do
    call note(3, [(ichar(v(i:i)), i = 1, n)])
    v = repeat(t(1:min(n, 2)), n / 4) // repeat(t(1:min(n, 4)), n / 8)
    call note(4, [(ichar(v(i:i)), i = 1, n)])
    v = t
    v(2:) = v(:n / 2)
    v(:n - 1) = v(3:)
    call note(4, [(ichar(v(i:i)), i = 1, n)])
  end subroutine

  subroutine bytes(n, p, q, limit, flag)
    integer :: n
    integer(1) :: p(n), q(n), limit
    logical :: flag
    where (p < -3 .or. p > limit) q = max(p, q) - ieor(p, 5_1)
    call note(5, int(q))
    q = merge(not(p), min(p, limit), flag .neqv. p >= q)
    call note(6, int(q))
  end subroutine

  subroutine vectors(n, k, x, l)
    integer :: n, k(n), j(n + 2), i
    real(8) :: x(n)
    logical :: l(n), is_odd, has_one
    call note(7, pack(k, l))
    call note(8, int(pack(x, l, -x)))
    j(1:n) = unpack(k, l, -k)
    call note(9, j(1:n))
    call note(10, int(unpack(x, l, 7d0)))
    is_odd = .false.; has_one = .false.
    do i = 1, n
      is_odd = is_odd .neqv. k(i) > 3
      has_one = has_one .or. x(i) == 1
    end do
    call note(11, merge(1, 0, [parity(l), is_odd, has_one, any(k == 100), all(k /= 100)]))
    call note(12, [maxloc(x), minloc(k, l), iparity(k), sum(k)])
    j = 0
    j(2:n + 1) = [k(n / 2 + 1:), k(:n / 2)]
    call note(13, j)
    j(:n) = cshift(k, 1) + eoshift(k, -1)
    call note(14, j)
  end subroutine

  subroutine matrices(m, n, a, k)
    integer :: m, n, k(m, n), j(m + 1, 2), shifted(m, n)
    real(8) :: a(m, n), y(m), square(m, m), turned(n, m)
    j = -1
    j(2:, 2) = sum(k, 2)
    call note(15, [j])
    y = maxval(a, 2)
    call note(16, int(max(y, -1d0)))
    call note(17, [count(k > 9, 2), merge(1, 0, all(k > 9, 2)), merge(1, 0, parity(k > 9, 2)), sum(k, 2, k > 50)])
    turned = transpose(a)
    call note(18, int([turned]))
    square = matmul(a, turned)
    call note(19, int([square]))
    call note(20, maxloc(a, 1))
    if (m == 0) return
    shifted = cshift(k, k(1, :) - 50, 1)
    call note(21, [shifted])
    y = matmul(a, a(1, :))
    call note(22, int(y))
  end subroutine
end module

program every_length
  use kernels
  implicit none
  integer, parameter :: longest = 300
  integer :: k(longest * 2), m, n, i
  integer(1) :: p(longest), q(longest)
  character(longest) :: t, v
  k = [(mod(i * i * 7 + i, 101), i = 1, size(k))]
  t = transfer([(char(mod(i * 37, 256)), i = 1, longest)], t)
  do n = 0, longest
    if (n > 35 .and. mod(n + 2, 64) > 4) cycle
    p = int(k(:longest) - 50, 1); q = int(mod(k(longest + 1:), 20), 1)
    call characters(n, t, v, '0')
    call bytes(n, p, q, int(mod(n, 50), 1), mod(n, 2) == 0)
    call vectors(n, k, dble(k), mod(k, 3) == 0)
  end do
  do m = 0, 19
    do n = 0, 19
      call matrices(m, n, dble(k), k)
    end do
  end do
  print '(i2, i9)', (i, sums(i), i = 1, size(sums))
end program
