! Whole iterations on lanes: branches, tallies, random walks, columns and math, with twins that must stay off them.
program lanes
  implicit none
  type body
    real(8) :: x, y, pull
  end type
  type(body), allocatable :: bodies(:)
  real(8), allocatable :: t(:,:), x(:), y(:)
  real(8) :: level, tally(0:12), point(5,600,2)
  integer(8) :: state
  integer :: n, m, i, j, k, bin

  n = 1003 + command_argument_count()
  m = 21 + command_argument_count()
  allocate (bodies(n), t(m,n), x(n), y(n))
  call reset

  do k = 0, 40
    do i = 1 + k, 2 * k * k / 7   !~ vectorized
      if (y(i) > 14) then
        x(i) = x(i) + y(i)
      else if (y(i) > 3) then
        x(i) = x(i) - 1
      end if
      if (x(i) > 20) x(i) = x(i) - 20
    end do
  end do
  call show('branches')
  do i = 1, n   !~ vectorized
    select case (int(y(i)))
    case (:3, 20)
      x(i) = aint(sqrt(x(i)) * sqrt(y(i)))
    case (7:9)
      cycle
    case default
      x(i) = aint(99 / sqrt(1 + x(i)))
    end select
    x(i) = x(i) + aint(sqrt(y(i)))
  end do
  call show('cases')
  point = reshape([(mod(i, 19), i = 1, size(point))], shape(point))
  do i = 2, n / 2   !~ vectorized: packed
    point(:,i,1) = point(:,i,1) + 2 * (point(:,i+1,2) - point(:,i-1,2))
  end do
  do i = 2, n / 2   !~ not vectorized
    point(:,i,2) = point(:,i,2) + point(:,i-1,2)
  end do
  x = [(sum(point(:,(i+1)/2,:) * (1 + mod(i, 3))), i = 1, n)]
  call show('components')

  do i = 1, 40 * n   !~ threaded, vectorized
    state = 2654435761_8 * i
    level = 1
    do k = 1, 30
      state = mod(48271 * state, 2147483647_8)
      bin = int(mod(state / 8, 13_8))
      level = level + aint(2 * log(1d0 + bin))
      if (bin == 5) cycle
      tally(bin) = tally(bin) + level
      if (bin < 3) exit
    end do
  end do
  call show('random walks')
  state = 1
  do i = 1, n   !~ serial: state
    do k = 1, 30
      state = mod(48271 * state, 2147483647_8)
      bin = int(mod(state / 8, 13_8))
      tally(bin) = tally(bin) + 1
      if (bin < 3) exit
    end do
  end do
  call show('one stream')

  do j = 1, n   !~ vectorized
    if (mod(j, 7) == 0) cycle
    call relax(t(:,j), m)
  end do
  call show('columns')
  do j = 2, n   !~ not vectorized
    call relax(t(:,j), m)
    t(:,j) = t(:,j) + aint(t(:,j-1) / 2)
  end do
  call show('linked columns')

  do i = 1, n   !~ vectorized
    level = 0
    do j = 1, n
      if (j == i) cycle
      level = level + aint(sqrt((bodies(i)%x - bodies(j)%x)**2 + (bodies(i)%y - bodies(j)%y)**2))
    end do
    bodies(i)%pull = level
  end do
  x = bodies%pull
  call show('pairs')

  level = 1
  do i = 1, n   !~ split: computed ahead
    level = 0.5d0 * level + exp(-0.1d0 * y(i))
    x(i) = anint(100 * level)
  end do
  call show('math ahead')
  do i = 1, n   !~ not split
    level = 0.5d0 * level + exp(-0.1d0 * level)
    x(i) = anint(100 * level)
  end do
  call show('math in the chain')

  do i = 1, n   !~ vectorized
    if (y(i) > 9) then
      level = 3 * exp(0.1d0 * y(i))
    else
      level = 5 * exp(0.2d0 * y(i))
    end if
    x(i) = anint(level)
  end do
  call show('shared math')
contains
  subroutine relax(column, length)
    integer, intent(in) :: length
    real(8), intent(inout) :: column(length)
    integer :: at
    do at = 1, length
      column(at) = aint(100 / (1 + column(at)))
    end do
    do at = 2, length
      column(at) = aint((column(at) + 3 * column(at-1)) / (2 + column(at-1))) + at
    end do
    do at = length - 1, 1, -1
      if (column(at+1) > 9) column(at) = aint(column(at) + 50 / column(at+1))
    end do
  end subroutine

  subroutine reset
    integer :: at
    t = reshape([(mod(7 * at, 31), at = 1, size(t))], shape(t))
    x = [(mod(3 * at, 17), at = 1, n)]
    y = [(mod(11 * at, 29), at = 1, n)]
    bodies = [(body(x(at), y(at), 0), at = 1, n)]
    tally = 0
  end subroutine

  subroutine show(name)
    character(*), intent(in) :: name
    print '(a,3(1x,i0))', name, digest(pack(t, .true.)), digest(x), digest(tally)
    call reset
  end subroutine

  integer(8) function digest(values)
    real(8), intent(in) :: values(:)
    integer :: at
    digest = sum([(int(values(at), 8) * (1 + mod(at, 97)), at = 1, size(values))])
  end function
end program
