! Two names for the same memory, through EQUIVALENCE, COMMON, POINTER and TARGET.
program shared_storage
  implicit none
  integer, parameter :: n = 100000
  integer :: whole(n + 1), tail(n), grid(100, 1000), left(n), right(1), i, j, offset
  integer, target :: pool(2 * n), step
  integer, pointer :: p(:), q(:), scalar
  equivalence (whole(2), tail(1)), (whole(1), grid(1, 1))
  common /block/ left, right

  offset = 1 + command_argument_count()
  whole = 1
  do i = 1, n
    tail(i) = mod(whole(i) * 3 + i, 1009)
  end do
  print *, sum(tail), tail(n)
  do j = 2, 1000
    do i = 1, 100
      grid(i, j) = mod(whole(i + 100 * (j - 2)) + grid(i, j), 997)
    end do
  end do
  print *, sum(whole), whole(n)

  left = 2
  right = 0
  do i = 1, n
    call advance(i, left(i))
  end do
  print *, sum(left), right

  pool = [(mod(i, 11), i = 1, 2 * n)]
  p => pool(1:n)
  q => pool(1 + offset:n + offset)
  call follow(q, p)
  q => pool(n + 1:)
  call follow(q, p)
  q => pool(n:1:-1)
  call follow(q, p)
  q => pool(1::2)
  call follow(q, p)
  call follow_targets(pool(2:n + 1), pool(1:n))
  print *, sum(pool), pool(n), pool(2 * n)

  scalar => pool(n / 2 * offset)
  do i = 1, n
    pool(i) = pool(i) + scalar
  end do
  scalar => step
  step = 0
  do i = 1, n
    step = mod(i, 5)
    pool(i) = pool(i) + scalar
  end do
  print *, sum(pool), step
contains
  subroutine follow(to, from)
    integer, pointer :: to(:), from(:)
    integer :: i
    do i = 1, size(from)
      to(i) = mod(to(i) + 2 * from(i), 101)
    end do
  end subroutine

  subroutine follow_targets(to, from)
    integer, target :: to(:), from(:)
    integer :: i
    do i = 1, size(from)
      to(i) = mod(to(i) + 2 * from(i), 101)
    end do
  end subroutine
end program

subroutine advance(i, value)
  integer :: i, value, first, rest(100000)
  common /block/ first, rest
  rest(i) = mod(value * 7 + i, 1013)
end subroutine
