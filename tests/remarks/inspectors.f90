! Loops that only a dry run can clear. Each meets data that passes, and data that does not.
module kernels
  implicit none
  integer :: spare(256)
contains
  subroutine place(to, at, from)
    integer :: to(:), at(:), from(:), i
    do i = 1, size(at)   !~ threaded: an inspector clears
      to(at(i)) = mod(3 * to(at(i)) + from(i), 1009)
    end do
  end subroutine

  subroutine running_sums(values, starts)
    integer :: values(:), starts(:), row, k
    do row = 1, size(starts) - 1   !~ threaded: an inspector clears
      do k = starts(row) + 1, starts(row + 1) - 1
        values(k) = mod(values(k) + values(k - 1), 1013)
      end do
    end do
  end subroutine

  subroutine fill_boxes(boxes, firsts)
    integer :: boxes(:, :, :), firsts(:), box, i, j
    do box = 1, size(firsts)   !~ threaded: an inspector clears
      if (mod(box, 5) == 0) cycle
      do j = 1, size(boxes, 2)   !~ not threaded
        do i = 1, size(boxes, 1)
          boxes(i, j, firsts(box)) = mod(boxes(i, j, firsts(box)) * 3 + box + j, 1019)
        end do
      end do
    end do
  end subroutine

  ! With `span` below `length`, an iteration reads what the one before left in `spare`.
  subroutine butterflies(x, n, length, span)
    integer :: n, length, span, x(length, n), j, half, start, k
    do j = 1, n   !~ threaded: private spare
      half = 1
      do while (half < length)
        do start = 0, span - 1, 2 * half
          do k = start + 1, start + half
            spare(k) = x(k, j) + x(k + half, j)
            spare(k + half) = x(k, j) - x(k + half, j)
          end do
        end do
        x(:, j) = mod(spare(1:length), 1021)
        half = 2 * half
      end do
    end do
  end subroutine

  subroutine interleaved(x, n, m, stride)
    integer :: n, m, stride, x(*), i, j
    do i = 1, n   !~ threaded: a test before the loop
      do j = 1, m - 1
        x(i + j * stride) = mod(x(i + j * stride) * 3 + x(i + (j - 1) * stride), 1031)
      end do
    end do
    do i = 1, n - m   !~ threaded: an inspector clears
      do j = 1, m - 1
        x(i + j * (stride - m)) = mod(x(i + (j - 1) * (stride - m)) + j, 1031)
      end do
    end do
  end subroutine
end module

program inspectors
  use kernels
  implicit none
  integer :: n, i, round, strides(4) = [400, 399, 400, 399]
  integer, allocatable :: a(:), b(:), at(:), starts(:), boxes(:, :, :)

  n = 64000 + command_argument_count()
  a = [(mod(i * 7, 53), i = 1, n)]
  b = a
  at = [(1 + mod(i * 77, n), i = 1, n)]
  starts = [(1 + 16 * i, i = 0, n / 16)]
  do round = 1, 120
    if (round == 60) at(n) = at(1)
    if (round == 60) starts(size(starts) - 1) = 5
    call place(a, at, b)
    call running_sums(b, starts)
  end do
  print *, sum(a), sum(b)
  boxes = reshape(a, [8, n / 16000, 2000])
  do round = 1, 200
    call fill_boxes(boxes, [(1 + mod(i * 7, 2000), i = 1, 2000)])
  end do
  print *, sum(boxes)

  do round = 1, 4
    call butterflies(a, n / 128, 128, 128 / (2 - mod(round, 2)))
    call interleaved(b, n / 160, 150, strides(round))
    print *, sum(a), sum(spare), sum(b)
  end do

  ! The indices come from the array that the loop writes.
  at = 1 + abs(a)
  do i = 1, n   !~ serial: at
    at(at(i)) = 1 + mod(i, 999)
  end do
  print *, sum(at)
end program
