! Products with a variable that passes a value between iterations, which blocking must not lose.
program main
  implicit real(8) (t, u)
  integer, parameter :: n = 40
  real(8) :: a(n, n), b(n, n), c(n, n), x(n), y(n)
  integer :: i, j, k
  forall (i = 1:n, j = 1:n) a(i, j) = mod(i * 7 + j * j, 11) - 5
  b = transpose(a) + 1; x = a(:, 3); c = 0; y = 0
  do j = 1, n
    t1 = x(j)
    do i = 1, n
      do k = 1, n
        c(i, j) = c(i, j) + a(i, k) * t1 * b(k, j)
      end do
      t1 = x(i)
    end do
  end do
  print '(2(1x, i0))', nint(sum(c * a)), nint(sum(y * x * x)); c = 0
  do j = 1, n
    do i = 1, n
      t2 = x(j)
      do k = 1, n
        u2 = t2
        t2 = a(i, k)
        c(i, j) = c(i, j) + (a(i, k) * u2) * b(k, j)
      end do
    end do
  end do
  print '(2(1x, i0))', nint(sum(c * a)), nint(sum(y * x * x)); c = 0
  do j = 1, n
    do i = 1, n
      t3 = 0
      do k = 1, n
        t3 = t3 + a(i, k) * b(k, j)
      end do
      c(i, j) = t3
    end do
    y(j) = t3
  end do
  print '(2(1x, i0))', nint(sum(c * a)), nint(sum(y * x * x)); c = 0
  do j = 1, n
    t4 = 0
    do i = 1, n
      y(i) = y(i) + t4
      do k = 1, n
        t4 = a(i, k)
        c(i, j) = c(i, j) + t4 * b(k, j)
      end do
    end do
  end do
  print '(2(1x, i0))', nint(sum(c * a)), nint(sum(y * x * x)); c = 0
  do j = 1, n
    do k = 1, n
      t5 = b(k, j)
      do i = 1, n
        c(i, j) = c(i, j) + t5 * a(i, k)
        t5 = x(i)
      end do
    end do
  end do
  print '(2(1x, i0))', nint(sum(c * a)), nint(sum(y * x * x))
end program
