! ranks: 1 2 3
! Pivots from anywhere below the panel, some of them from one row again and again. All values are small integers.
program pivot_rows
  implicit none
  real(8), allocatable :: a(:, :)
  real(8) :: t
  integer :: m, n, i, j, k, p, style

  m = 331 + command_argument_count()
  n = 263 + command_argument_count()
  allocate (a(m, n))
  do style = 1, 3
    call fill
    do k = 1, n - 1
      p = choice(k)
      if (style == 3 .and. k == 200) exit
      if (p /= k) then
        do j = 1, n
          t = a(k, j); a(k, j) = a(p, j); a(p, j) = t
        end do
      end if
      do i = k + 1, m
        a(i, k) = mod(i * k, 3) - 1
      end do
      do j = k + 1, n
        t = modulo(a(k, j), 5d0)
        do i = k + 1, m - 7
          a(i, j) = a(i, j) - a(i, k) * t
        end do
      end do
    end do
    call show
  end do

  ! The twin's columns end in different rows, so the product starts below all its pivots.
  call fill
  do k = 1, n - 1
    p = choice(k)
    do j = 1, n
      t = a(k, j); a(k, j) = a(p, j); a(p, j) = t
    end do
    do i = k + 1, m
      a(i, k) = mod(i * k, 3) - 1
    end do
    do j = k + 1, n
      t = modulo(a(k, j), 5d0)
      do i = k + 1, j + 40
        a(i, j) = a(i, j) - a(i, k) * t
      end do
    end do
  end do
  call show

contains

  pure integer function choice(k)
    integer, intent(in) :: k
    choice = k + mod(k * k * 37, m - k + 1)
    if (style == 2) choice = max(k, m - 50 * mod(k, 3))
  end function

  subroutine fill
    a = reshape([(mod(i * 7 + i / 11, 13), i = 1, m * n)], shape(a))
  end subroutine

  subroutine show
    print '(i0)', nint(sum(a * reshape([(mod(i, 101), i = 1, m * n)], shape(a))), 8)
  end subroutine
end program
