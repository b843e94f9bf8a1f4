! Array statements that share a region, on arrays from empty to large.
module steps
contains
  subroutine step(a, b, c, m, n)
    integer :: m, n
    real(8) :: a(m, n), b(m, n), c(m, n)
    b = a; c = a
    print *, m
    b(:, 2:) = a(:, :n - 1) * 3 + 1
    c(2:, :n - 1) = b(2:, 2:) - b(:m - 1, :n - 1)
  end subroutine

  subroutine try(side)
    integer :: side
    real(8), allocatable :: a(:, :), b(:, :), c(:, :)
    n = side + command_argument_count()
    a = reshape([(mod(i, 7), i = 1, n * n)], [n, n])
    allocate (b(n, n), c(n, n))
    call step(a, b, c, n, n)
    print '(2(1x, i0))', nint(sum(b)), nint(sum(c))
  end subroutine
end module

program main
  use steps
  call try(300); call try(0); call try(2); call try(4); call try(5); call try(300)
end program
