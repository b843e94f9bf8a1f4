! Arguments whose elements alternate in memory. What is copied back into one must leave the others alone.
module kernels
  implicit none
contains
  subroutine may_end_early(x, y, z)
    real(8) :: x(:), y(:), z(:)
    integer :: i
    do i = 1, size(x)
      x(i) = anint(sqrt(z(i)) * 10 + exp(sin(z(i))))
      y(i) = anint(log(z(i)) * 10 + cos(z(i)))
      if (x(i) > 1d9) exit
    end do
  end subroutine

  subroutine two_work_arrays(w, v, a, n)
    real(8) :: w(:), v(:), a(:, :)
    integer :: i, j, n
    do j = 1, n
      do i = 1, n
        w(i) = a(i, j) * 2; v(i) = a(i, j) + 1
      end do
      do i = 1, n
        a(i, j) = w(n + 1 - i) + v(i) + v(n + 1 - i)
      end do
    end do
  end subroutine

  subroutine work_array_and_result(w, v, a, n)
    real(8) :: w(:, :), v(:, :), a(:, :)
    integer :: i, j, n
    do j = 1, n
      do i = 1, n
        w(1, i) = a(i, j) * 2; w(2, i) = i
      end do
      do i = 1, n
        a(i, j) = w(1, n + 1 - i) + w(2, i)
      end do
      v(1, j) = a(1, j) + j
    end do
  end subroutine

  subroutine inspected(w, v, k, a, n)
    real(8) :: w(:), v(:), a(:, :)
    integer :: k(:), n, i, j
    do j = 1, n
      do i = 1, n
        w(k(i)) = a(i, j); v(k(i + 1)) = a(i, j) + 1
      end do
      do i = 1, n
        a(i, j) = anint(sqrt(abs(w(k(n + 1 - i)) + v(k(n + 2 - i)))) * 3 + sin(a(i, j)))
      end do
    end do
  end subroutine
end module

program main
  use kernels
  implicit none
  integer, parameter :: n = 400, long = 60000
  real(8), allocatable :: p(:, :), a(:, :)
  integer :: i, j, kernel
  allocate (p(4, long), a(n, n))
  do kernel = 1, 4
    forall (i = 1:4, j = 1:long) p(i, j) = mod(i * j, 17) + 1
    forall (i = 1:n, j = 1:n) a(i, j) = mod(i * j, 13) + 1
    select case (kernel)
    case (1); call may_end_early(p(1, :), p(2, long:1:-1), p(3, :))
    case (2); call two_work_arrays(p(1, :), p(2, :), a, n)
    case (3); call work_array_and_result(p(1:2, :), p(3:4, :), a, n)
    case (4); call inspected(p(1, :), p(2, :), [(1 + mod(i * 7, 500), i = 1, n + 1)], a, n)
    end select
    print '(5(1x, i0))', nint(sum(p, 2)), nint(sum(a))
  end do
end program
