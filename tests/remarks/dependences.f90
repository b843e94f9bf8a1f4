! Parallel loops, wavefronts and tasks, each beside a near twin that must stay serial.
module chains
  implicit none
contains
  subroutine churn(a, n)
    integer :: n, a(n), i
    if (n < 2) error stop 'too short'
    do i = 2, n
      a(i) = mod(a(i) * 5 + a(i - 1) * 3, 1009) + mod(a(i - 1), 7) / 3
      if (a(i) < 0) print *, 'negative at', i
    end do
  end subroutine
end module

program dependences
  use chains
  implicit none
  integer :: n, m, i, j, k, colour
  integer, allocatable :: a(:), b(:), grid(:, :), packed(:)

  m = 500 + command_argument_count()
  n = m * m
  a = [(mod(i, 89), i = 1, 2 * n)]
  b = a
  grid = reshape(a, [m, m])

  do i = 1, n - 1   !~ threaded
    a(2 * i) = a(2 * i + 1) + a(2 * i - 1)
  end do
  do i = 1, n - 1   !~ serial: a(2 * i)
    a(2 * i + 2) = mod(a(2 * i) + 1, 97)
  end do
  do j = 0, m - 1   !~ threaded
    do i = 1, m
      b(j * m + i) = b(j * m + i) + j
    end do
  end do
  do j = 0, m - 1
    do i = 1, m + 1
      b(j * m + i) = mod(b(j * m + i) * 3 + j, 101)
    end do
  end do
  print *, sum(a), sum(b)

  allocate (packed(n))
  packed = 0
  k = 0
  do j = 1, m   !~ threaded
    do i = 1, j
      k = k + 1
      packed(k) = grid(i, j) + i
    end do
  end do
  do j = 1, m   !~ threaded
    do i = 1, j
      packed(j * (j - 1) / 2 + i) = mod(packed(j * (j - 1) / 2 + i) * 3, 103)
    end do
  end do
  do j = 1, m
    do i = 0, j
      packed(j * (j - 1) / 2 + i + 1) = mod(packed(j * (j - 1) / 2 + i + 1) * 3 + j, 103)
    end do
  end do
  print *, k, sum(packed)

  do colour = 0, 1
    do j = 2, m - 1   !~ threaded: its iterations are independent
      do i = 2 + mod(j + colour, 2), m - 1, 2
        grid(i, j) = mod(grid(i - 1, j) + grid(i + 1, j) + grid(i, j - 1) + grid(i, j + 1), 107)
      end do
    end do
  end do
  do j = 2, m - 1   !~ not threaded: grid
    do i = 2 + mod(j, 2), m - 1, 2
      grid(i, j) = mod(grid(i - 1, j - 1) + grid(i, j + 1), 107)
    end do
  end do
  print *, sum(grid)

  do j = 2, m - 1   !~ threaded: wavefront
    do i = 2, m - 1
      grid(i, j) = mod(grid(i - 1, j) + grid(i + 1, j - 1) + grid(i, j + 1), 109)
    end do
  end do
  do j = 2, m   !~ not threaded: grid
    do i = 2, m
      grid(i, j) = mod(grid(i - 1, j) + grid(m + 2 - i, j - 1), 109)
    end do
  end do
  print *, sum(grid)

  call churn(a, n)   !~ task: side by side
  call churn(b, n)
  print *, sum(a), sum(b)
  call churn(a(1), n)   !~ task: side by side
  call churn(a(n + 1), n)
  print *, sum(a)
  call churn(a(1), n + 1)
  call churn(a(n + 1), n)
  print *, sum(a)
  do i = 2, n   !~ task: side by side
    a(i) = mod(a(i) * 5 + a(i - 1) * 3, 1009) + mod(a(i - 1), 7) / 3 + mod(a(i - 1), 11)
  end do
  do i = 3, n
    b(i) = mod(b(i) * 7 + b(i - 2), 1013) + mod(b(i - 1), 5) / 3 + mod(b(i - 1), 13)
  end do
  print *, sum(a), sum(b)
  do i = 2, n   !~ serial
    a(i) = mod(a(i) * 5 + a(i - 1) * 3, 1009) + mod(a(i - 1), 7) / 3 + mod(a(i - 1), 11)
  end do
  do i = 3, n   !~ serial
    b(i) = mod(a(n - i + 1) + b(i - 2), 1013) + mod(b(i - 1), 5) / 3 + mod(b(i - 1), 13)
  end do
  print *, sum(a), sum(b)
end program
