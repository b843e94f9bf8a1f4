! Products and factorizations, each beside a twin that must not be blocked. All values are whole, so all are exact.
program blocking
  implicit none
  real(8), allocatable :: a(:,:), b(:,:), c(:,:)
  integer, allocatable :: m(:,:)
  complex(8), allocatable :: u(:,:), v(:,:), w(:,:)
  complex(8) :: z
  real(8) :: s
  integer :: n, i, j, k, p, t, size_case

  do size_case = 1, 2
    n = merge(7, 203, size_case == 1) + command_argument_count()
    allocate (a(n,n), b(n,n), c(n,n), m(n,n))
    call reset
    do j = 1, n   !~ tiled: matrix product
      do i = 1, n
        s = 0
        do k = 1, n
          s = s + b(k,i) * c(k,j)
        end do
        a(i,j) = 2 * a(i,j) + s
      end do
    end do
    call show('product')
    do j = 1, n   !~ tiled: matrix product
      do k = 1, n
        do i = j, n
          a(i,j) = a(i,j) + b(i,k) * c(j,k)
          a(i,j) = a(i,j) - c(i,k) * b(j,k)
        end do
      end do
    end do
    call show('lower triangle')
    do j = 1, n   !~ tiled: matrix product
      do i = 1, j - 1
        a(i,j) = dot_product(b(:,i), c(:,j))
      end do
    end do
    call show('upper triangle')
    u = cmplx(a, b, 8)
    v = cmplx(b, c, 8)
    w = u
    do j = 1, n   !~ tiled: matrix product
      do k = 1, n
        do i = 1, n
          w(i,j) = w(i,j) + u(i,k) * v(k,j)
        end do
      end do
    end do
    do j = 1, n   !~ tiled: matrix product
      do i = 1, n
        z = 0
        do k = 1, n
          z = z + conjg(u(k,i)) * v(k,j)
        end do
        w(i,j) = w(i,j) + z
      end do
    end do
    a = real(w) + 3 * aimag(w)
    call show('complex')
    do j = 1, n   !~ not tiled
      do k = 1, n
        do i = 1, n
          w(i,j) = w(i,j) * (0, 1) + u(i,k) * v(k,j)
        end do
      end do
    end do
    a = real(w) + 3 * aimag(w)
    call show('complex, turning')
    do j = 1, n   !~ not tiled
      do k = 1, n
        do i = 1, n
          m(i,j) = iand(m(i,j) + m(i,k) * m(k,j), 255)
        end do
      end do
    end do
    call show('product in place')

    do k = 1, n
      a(k:n,k) = modulo(a(k:n,k), 5d0) - 2
      do j = k + 1, n   !~ tiled: factorization
        do i = j, n
          a(i,j) = a(i,j) - a(i,k) * a(j,k)
        end do
      end do
    end do
    call show('symmetric')
    do k = 1, n
      p = merge(min(k + mod(k, 60), n), k, mod(k, 70) > 50)
      if (p /= k) then
        do j = 1, n   !~ tiled: factorization
          s = a(k,j)
          a(k,j) = a(p,j)
          a(p,j) = s
        end do
      end if
      if (k == n - 9) exit
      a(k+1:n,k) = modulo(a(k+1:n,k), 3d0) - 1
      do j = k + 1, n   !~ tiled: factorization
        s = modulo(a(k,j), 7d0)
        do i = k + 1, n
          a(i,j) = a(i,j) - a(i,k) * s
        end do
      end do
    end do
    call show('pivoting')
    do k = 1, n
      do j = k + 1, n   !~ tiled: factorization
        do i = k + 1, n
          a(i,j) = a(i,j) - modulo(a(i,k), 3d0) * modulo(a(k+1,j), 5d0)
        end do
      end do
    end do
    call show('factor that changes')
    do k = 1, n - 1
      t = m(k,k+1)
      do j = k + 1, n   !~ not tiled
        do i = k + 1, n
          m(i,j) = iand(m(i,j) - m(i,k) * t, 255)
        end do
      end do
    end do
    call show('looks ahead')
    deallocate (a, b, c, m)
  end do
contains
  subroutine reset
    m = reshape([(mod(7 * i, 31) - 9, i = 1, n * n)], [n, n])
    a = m
    b = transpose(mod(m, 5))
    c = mod(m * m, 7)
  end subroutine

  subroutine show(name)
    character(*), intent(in) :: name
    integer(8) :: weights(n,n)
    integer :: at
    weights = reshape([(1 + mod(at, 97), at = 1, n * n)], [n, n])
    print '(a,2(1x,i0))', name, sum(int(a, 8) * weights), sum(m * weights)
    call reset
  end subroutine
end program
