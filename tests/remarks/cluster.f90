! ranks: 2 3
! Each way to share a loop among ranks, beside a near twin that must run whole.
program cluster
  implicit none
  integer, parameter :: n = 420, m = 60000
  integer :: a(n, n), b(n, n), x(m), y(m), col(m), bins(16), i, j, k, step, carry
  real(8) :: lu(n, n), row(n)
  type link
    integer :: value
    integer, pointer :: next
  end type
  type(link), allocatable :: links(:)
  integer, target :: anchor
!HPF$ DISTRIBUTE a(*, BLOCK)
!HPF$ DISTRIBUTE lu(*, CYCLIC)

  do j = 1, n   !~ distributed: owners of a
    do i = 1, n
      a(i, j) = mod(i*j, 97)
      b(i, j) = i + j
      lu(i, j) = mod(i + 3*j, 7) + merge(5*n, 0, i == j)
    end do
  end do
  do step = 1, 40
    do j = 1, n   !~ distributed: edges of a
      b(:, j) = mod(a(n:1:-1, modulo(j, n) + 1) + a(:, max(j - 2, 1)), 97)
    end do
    a = b
  end do

  do j = 2, n   !~ distributed: pipeline
    do i = 2, n
      a(i, j) = mod(a(i - 1, j) + a(i, j - 1) + b(i, j), 97)
    end do
  end do
  carry = 0
  do j = 2, n   !~ replicated, not distributed
    do i = 2, n
      carry = mod(3*carry + a(i, j - 1), 97)
      a(i, j) = carry
    end do
  end do
  print '(i0)', sum(a), carry

  forall (i = 1:m) col(i) = mod(i + 40*mod(i, 9), m) + 1
  forall (i = 1:m) x(i) = mod(i + carry, 89)
  do step = 1, 4
    do i = 1, m   !~ distributed: dry run
      y(i) = mod(x(i) + 2*x(col(i)), 89)
    end do
    x = y + step
  end do
  do step = 1, 4
    do i = 1, m   !~ distributed: the part in use of x
      y(i) = mod(x(i) + 2*x(col(i)), 89)
    end do
    x = y + step
    col(step) = 50000
  end do
  bins = 0
  do i = 1, m   !~ distributed: partial results
    bins(mod(x(i), 16) + 1) = bins(mod(x(i), 16) + 1) + 1
  end do
  do i = 1, m   !~ replicated, not distributed
    y(col(i)) = x(i)
  end do
  print '(i0)', sum(x), sum(y), bins(3)

  allocate (links(m))
  anchor = 7
  do i = 1, m   !~ not distributed
    links(i)%value = x(i)
    links(i)%next => anchor
  end do
  print '(i0)', links(m)%value + links(m)%next

  do k = 1, n - 1
    i = k + mod(k, 2)*(n - k)/(n + 1)
    row = lu(k, :)
    lu(k, :) = lu(i, :)
    lu(i, :) = row
    lu(k + 1:, k) = lu(k + 1:, k)/lu(k, k)
    do j = k + 1, n   !~ tiled: panel
      lu(k + 1:, j) = lu(k + 1:, j) - lu(k + 1:, k)*lu(k, j)
    end do
  end do
  print '(f0.4)', sum(abs(lu))
end program
