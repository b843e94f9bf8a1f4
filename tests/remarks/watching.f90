! Loops whose dependences only a run can show. Each runs once where it has none, and once where it has many.
module dice
  implicit none
  integer(8) :: state
  logical :: has_spare
  real(8) :: spare
contains
  subroutine seed(k)
    integer, intent(in) :: k
    state = 88172645463325252_8 + k*7919_8
    has_spare = .false.
  end subroutine
  real(8) function uniform()
    state = ieor(state, ishft(state, 13)); state = ieor(state, ishft(state, -7)); state = ieor(state, ishft(state, 17))
    uniform = ishft(state, -44)/2d0**20
  end function
  real(8) function paired()
    if (has_spare) then
      paired = spare
    else
      spare = uniform(); paired = uniform()
    end if
    has_spare = .not. has_spare
  end function
end module

program watching
  use dice
  implicit none
  integer, parameter :: n = 6000
  integer :: stack(0:400), to(n), from(n), i, j, top, floor, total, errors, round
  real(8) :: x(4*n), y(n), table(40, 40), s, t
  do round = 0, 1
    floor = round + command_argument_count()
    stack = 7; total = 0
    do i = 1, n   !~ threaded: speculates on stack
      call seed(i)
      top = 1; stack(1) = 60
      do while (top > -floor)
        j = stack(top); top = top - 1
        if (top < 0) stack(0) = mod(j + i, 11)
        if (top >= 0 .and. j > 1) then
          stack(top + 1) = int(j*uniform()); stack(top + 2) = j - 1 - stack(top + 1); top = top + 2
        end if
        total = total + j
      end do
    end do
    print *, total, stack(:3)

    table = 1
    do i = 1, n   !~ threaded: speculates on table
      call seed(i)
      top = 20 + int(13*uniform())
      do while (mod(top*top, 7) == 2)
        top = top + 1
      end do
      do j = 1, top
        table(j, 1 + mod(top, 3)) = i + j
      end do
      s = 0
      do j = 1, top + floor*merge(3, 0, mod(i, 500) == 0)
        s = s + aint(sqrt(table(j, 1 + mod(top, 3))))
        if (s > 2000) exit
      end do
      y(i) = s
    end do
    print *, sum(y), sum(table)

    errors = 0
    do i = 1, n   !~ threaded: speculates on spare, errors
      call seed(i)
      s = 0
      do j = 1, 50 + mod(i, 7)
        s = s + paired()
      end do
      if (s > 35 - 0.6*floor) then
        errors = errors + 1
        print *, 'error', errors, 'at', i
      end if
      y(i) = s
    end do
    print *, sum(y), spare

    x = 1
    to = [(1 + mod(i*7, n), i = 1, n)]
    from = merge(cshift(to, -900), to + n, floor > 0)
    if (floor > 0) from(4000:) = to(3999:n - 1)
    do i = 1, n   !~ threaded: is rolled back
      t = x(from(i))
      do j = 1, 300
        t = aint(t*0.75d0 + j + i/9)
      end do
      x(to(i)) = t + x(from(i))
    end do
    print *, sum(x)
  end do

  ! A wrong value here could lead anywhere.
  do i = 1, n   !~ serial: may touch
    t = x(from(i))
    do j = 1, 300
      t = aint(t*0.75d0 + j)
    end do
    x(to(i)) = y(1 + mod(int(t), n))
    from(i) = 1
  end do
  ! The stack is not emptied first.
  top = 1
  do i = 1, n   !~ serial: carries
    do while (top > 0 .and. stack(top) < mod(i*i, 97))
      top = top - 1
    end do
    top = min(top + 1, 400); stack(top) = mod(i*i, 97)
  end do
  print *, sum(x), top
end program
