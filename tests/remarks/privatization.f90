! Work arrays that each iteration can have a copy of, and near twins that carry values.
module column
  implicit none
  integer :: light(64), kept(64)
contains
  subroutine shade(x, n)
    integer, intent(in) :: n
    integer, intent(inout) :: x(n)
    integer :: k
    do k = 1, n
      if (k == 1) then
        light(k) = x(1)
      else
        light(k) = mod(light(k - 1) + x(k), 101)
      end if
    end do
    x = light(n:1:-1)
  end subroutine

  subroutine set_block(block, value)
    integer :: block(3, 3), value, i, j
    do j = 1, 3
      do i = 1, 3
        block(i, j) = value + i * j
      end do
    end do
  end subroutine

  subroutine show_kept()
    print *, sum(kept), kept(1), kept(40)
  end subroutine
end module

program privatization
  use column
  implicit none
  integer :: m, n, last, i, j, k, w(64), odd(129), counts(0:15), blocks(3, 3, 64)
  integer, allocatable :: a(:, :), row(:), flat(:)
  logical :: smooth
  character(12) :: sizes = '40 4000 41'
  common /work/ w

  read (sizes, *) m, n, last
  smooth = m > 3
  a = reshape([(mod(i * 7, 53), i = 1, m * n)], [m, n])
  w = 0
  kept = 0

  do j = 1, n   !~ threaded: private w
    w(1) = 0
    w(last) = j
    do i = 2, m
      w(i) = a(i, j)
    end do
    do i = 1, m
      a(i, j) = mod(w(i) + 2 * w(i + 1), 59)
    end do
  end do
  print *, sum(a), sum(w)
  do j = 1, n   !~ not threaded: w
    do i = 2, m
      w(i) = a(i, j)
    end do
    do i = 2, m
      a(i, j) = mod(w(i) + w(i - 1), 59)
    end do
    w(1) = a(m, j)
  end do
  print *, sum(a), sum(w)

  ! Only `light` is dead afterwards.
  do j = 1, n   !~ threaded: private light
    if (mod(j, 7) /= 0) call shade(a(:, j), m)
  end do
  do j = 1, n   !~ not threaded: kept
    if (mod(j, 8) == 0) cycle
    kept(1:m) = a(:, j)
    a(:, j) = kept(m:1:-1)
  end do
  print *, sum(a(1, :))
  call show_kept()

  do j = 1, n   !~ threaded: private odd
    do i = 1, m
      odd(2 * i - 1) = a(i, j)
    end do
    do i = 1, m - 1
      a(i, j) = mod(odd(2 * i - 1) + odd(2 * i + 1), 61)
    end do
  end do
  odd = 0
  do j = 1, n   !~ not threaded: odd
    do i = 1, m
      odd(2 * i - 1) = a(i, j)
    end do
    do i = 1, m - 1
      a(i, j) = mod(odd(2 * i - 1) + odd(2 * i), 61)
      odd(2 * i) = a(i, j)
    end do
  end do
  print *, sum(a)

  do j = 1, n   !~ threaded: private counts
    counts = 0
    do i = 1, m
      counts(iand(a(i, j), 15)) = counts(iand(a(i, j), 15)) + 1
    end do
    a(1, j) = maxval(counts)
  end do
  do j = 1, n   !~ threaded: private blocks
    do k = 1, m
      call set_block(blocks(1, 1, k), a(k, j))
    end do
    do k = 2, m
      a(k, j) = mod(sum(blocks(:, :, k - 1)), 67)
    end do
  end do
  do j = 1, n   !~ threaded: private w
    if (smooth) w(1:m) = a(:, j)
    a(1, j) = a(1, j) + 1
    if (smooth) a(2:, j) = mod(a(2:, j) + w(1:m - 1), 71)
  end do
  print *, sum(a), sum(w)

  do j = 1, n   !~ threaded: private row
    row = a(:, j) + j
    a(:, j) = mod(row(m:1:-1), 73)
  end do
  print *, sum(a), sum(row)
  do j = 1, n   !~ not threaded
    row = a(1:1 + mod(j, m), j)
    a(1, j) = sum(row)
  end do
  print *, sum(a), size(row)

  allocate (flat(m * m))
  do j = 1, n / 10   !~ threaded: private flat
    do k = 1, m
      do i = 1, m
        flat(i + (k - 1) * m) = a(i, j) * k
      end do
    end do
    a(1, j) = sum(flat)
  end do
  print *, sum(a), sum(flat)
end program
