! status: 2
! A check that stops the program leaves its loop on lanes. The first iteration to fail wins, though others fail sooner.
module solver
  implicit none
contains
  subroutine die(text, row, value)
    character(*), intent(in) :: text
    integer, intent(in) :: row
    real(8), intent(in) :: value
    print '(a, i5, f9.3)', text, row, value
    stop 2
  end subroutine

  subroutine eliminate(n, m, d, x)
    integer, intent(in) :: n, m
    real(8), intent(in) :: d(n, m)
    real(8), intent(inout) :: x(n, m)
    real(8) :: pivot, work(m)
    integer :: i, j
    do i = 1, n   !~ vectorized, threaded: its stops wait their turn
      pivot = d(i, 1)
      if (pivot > 50) stop 3
      work(1) = 1 / pivot
      do j = 2, m
        pivot = d(i, j) - work(j - 1)
        if (x(i, j) > 0) then
          if (pivot < 0) then
            print '(a, 2i5, 2f9.3)', 'pivot', i, j, work(j - 1), x(i, j)
            stop 2
          end if
        end if
        work(j) = 1 / pivot
        x(i, j) = (x(i, j) + x(i, j - 1)) / pivot
      end do
      do j = m - 1, 1, -1
        x(i, j) = x(i, j) + work(j) * x(i, j + 1)
      end do
    end do
  end subroutine
end module

program checks
  use solver
  implicit none
  real(8), allocatable :: d(:, :), x(:, :), y(:)
  integer, allocatable :: place(:)
  real(8) :: total
  integer :: n, m, i, round

  n = 1003 + command_argument_count()
  m = n / 10
  allocate (d(n, m), source=4d0)
  allocate (x(n, m), source=1d0)
  place = [(1 + mod(7 * i, n), i = 1, n)]
  y = [(i, i = 1, n)]

  total = 0
  do i = 1, n   !~ vectorized: its stops wait their turn
    if (y(i) < 0) call die('negative', i, y(i))
    total = total + sqrt(y(i))
  end do
  ! A later iteration could load from a bad place before an earlier one has stopped.
  do i = 1, n   !~ not vectorized
    if (y(place(i)) < 0) stop 1
    total = total + sqrt(y(place(i)))
  end do
  print '(f12.3)', total

  do round = 1, 2
    call eliminate(n, m, d, x)
    print '(f12.3)', sum(x)
    d(514, 90) = -1
    d(516, 3) = -1
    d(517, 1) = 99
    d(900, 2) = -1
  end do
end program
