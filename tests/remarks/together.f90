! Loops that share a region, tasks under a branch, clones, and calls through a type's table.
module shapes
  implicit none
  type, abstract :: shape
  contains
    procedure(measure), deferred :: area
  end type
  abstract interface
    integer function measure(self, k)
      import
      class(shape), intent(in) :: self
      integer, intent(in) :: k
    end function
  end interface
  type, extends(shape) :: square
  contains
    procedure :: area => of_square
  end type
  type, extends(shape) :: strip
    integer :: width = 3
  contains
    procedure :: area => of_strip
  end type
  integer :: tickets = 0
contains
  integer function of_square(self, k)
    class(square), intent(in) :: self
    integer, intent(in) :: k
    of_square = mod(k, 1000)**2
  end function
  integer function of_strip(self, k)
    class(strip), intent(in) :: self
    integer, intent(in) :: k
    of_strip = mod(k, 1000)*self%width
  end function
  integer function plain(k, m)
    integer, intent(in) :: k, m
    plain = mod(k, m)
  end function
  integer function counted(k, m)
    integer, intent(in) :: k, m
    tickets = mod(tickets*3 + k, m)
    counted = tickets
  end function

  ! Only the clone for mode 1 has independent iterations.
  subroutine blend(a, n, mode)
    integer, intent(in) :: n, mode
    integer, intent(inout) :: a(n)
    integer :: i, last
    last = 0
    do i = 1, n   !~ threaded
      if (mode == 2) last = mod(last + a(i), 7)
      a(i) = mod(a(i)*31 + last, 1009)
    end do
    print *, 'blended', sum(a)
  end subroutine

  recursive subroutine stroll(state, steps)
    integer, intent(inout) :: state
    integer, intent(in) :: steps
    integer :: i
    do i = 1, min(steps, 50000)
      state = mod(state*75 + 74, 65537)
    end do
    if (steps > 50000) call stroll(state, steps - 50000)
  end subroutine

  subroutine sweeps(a, b, c, d, n)
    integer, intent(in) :: n
    integer, intent(inout) :: a(n, n), b(n, n), c(n, n), d(n, n + 9)
    integer :: i, j, total
    do j = 2, n - 1
      do i = 2, n - 1
        b(i, j) = mod(a(i, j - 1) + a(i - 1, j) + 3*a(i, j + 1), 1009)
      end do
    end do
    total = 0
    do j = 2, n - 2   !~ threaded: waits only for those beside it
      do i = 2, n - 1
        a(i, j) = mod(b(i, j - 1) + b(i + 1, j) + 5*b(i, j + 1), 1013)
        total = total + a(i, j)
      end do
    end do
    do j = 1, n + 9   !~ threaded: with no barrier
      do i = 1, n
        d(i, j) = mod(d(i, j) + i*j, 101)
      end do
    end do
    ! Each column needs a row of all the others.
    do j = 1, n
      do i = 1, n
        c(i, j) = mod(c(i, j) + a(j, i), 1021)
      end do
    end do
    write (*, '(i0)', advance='no') mod(total, 10)
  end subroutine
end module

program together
  use shapes
  implicit none
  class(shape), allocatable :: s
  procedure(plain), pointer :: f
  integer, allocatable :: a(:, :), b(:, :), c(:, :), d(:, :), v(:)
  integer :: n, i, round, w, x, y, z
  n = 150 + command_argument_count()
  allocate (a(n, n), b(n, n), c(n, n), d(n, n + 9), v(n*1000), source=1)
  do round = 1, 60
    call sweeps(a, b, c, d, n)
  end do
  print *, sum(a), sum(b), sum(c), sum(d)

  do round = 1, 2
    if (round == 1) s = square()
    if (round == 2) s = strip()
    do i = 1, size(v)   !~ threaded
      v(i) = mod(v(i) + s%area(i), 1009)
    end do
    f => plain
    if (round == 2) f => counted
    do i = 1, size(v)   !~ not threaded
      v(i) = v(i) + f(i, 97)
    end do
    print *, sum(v)
  end do
  call blend(v, size(v), 1)
  call blend(v, size(v), 2)

  ! A light recurrence before or after the heavy part gets a loop of its own.
  x = 1; y = 0
  do i = 1, 9000   !~ split, threaded
    x = mod(x*75 + 74, 65537)
    w = x
    do round = 1, 200 + mod(i, 3)
      w = mod(w*171 + round, 30269)
    end do
    v(i) = w
  end do
  do i = 1, 9000   !~ split, threaded
    w = v(i)
    do round = 1, 200 + mod(i, 3)
      w = mod(w*171 + round, 30269)
    end do
    if (mod(w, 3) == 0) then
      y = y + 1; a(1 + mod(y, n), 1) = w
    end if
  end do
  do i = 1, 9000   !~ not split, not threaded
    w = v(i) + x
    do round = 1, 200 + mod(i, 3)
      w = mod(w*171 + round, 30269)
    end do
    x = mod(x*75 + w, 65537)
  end do
  print *, x, y, sum(v), sum(a)

  w = 1; x = 2; y = 3; z = 4
  do round = 1, 6
    call stroll(w, n*2000)   !~ task: is independent
    call stroll(z, n*100)   !~ task: is independent
    if (mod(z, 2) == 0) then
      call stroll(x, n*500)   !~ task: waits for
      call stroll(w, n*500)   !~ task: waits for
    else
      call stroll(y, n*500)
    end if
    call stroll(x, n*900)   !~ task
    print *, w, x, y, z
  end do
end program
