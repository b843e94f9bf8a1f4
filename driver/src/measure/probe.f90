! Prints the seconds that one operation of each kind takes, as lines of `name seconds`.
! Each figure is the best of many short runs, so that other work on the machine matters little.
module kernels
  implicit none
  integer, parameter :: steps = 100000
  real(8), volatile :: seed = 1.0000001d0, sink, cells(8) = 1
  integer(8), volatile :: bits = 12345
  ! Together larger than most last-level caches.
  real(8) :: source(40 * steps) = 0, target(40 * steps) = 0
contains
  ! Two operations a step, each of one cycle, and each waiting for the other.
  subroutine cycle()
    integer(8) :: i, k
    k = bits
    do i = 1, steps
      k = ieor(k, i)
      k = ishftc(k, 7)
    end do
    bits = k
  end subroutine

  ! Two a step.
  subroutine latency()
    real(8) :: x, y
    integer :: i
    x = seed
    y = 1 / seed
    do i = 1, steps
      x = (x * y) * seed
    end do
    sink = x
  end subroutine

  ! Twelve a step, none waiting for another.
  subroutine operation()
    real(8) :: x, a, b, c, d, e, f, g, h, p, q, r, s
    integer :: i
    x = seed
    a = seed; b = seed; c = seed; d = seed; e = seed; f = seed
    g = seed; h = seed; p = seed; q = seed; r = seed; s = seed
    do i = 1, steps
      a = a * x; b = b * x; c = c * x; d = d * x; e = e * x; f = f * x
      g = g * x; h = h * x; p = p + x; q = q + x; r = r + x; s = s + x
    end do
    sink = a + b + c + d + e + f + g + h + p + q + r + s
  end subroutine

  ! Eight a step, here and in the next two.
  subroutine divide()
    real(8) :: x, a, b, c, d, e, f, g, h
    integer :: i
    x = seed
    a = seed; b = seed; c = seed; d = seed; e = seed; f = seed; g = seed; h = seed
    do i = 1, steps
      a = a / x; b = b / x; c = c / x; d = d / x; e = e / x; f = f / x; g = g / x; h = h / x
    end do
    sink = a + b + c + d + e + f + g + h
  end subroutine

  subroutine load()
    real(8) :: total
    integer :: i
    total = 0
    do i = 1, steps
      total = total + (((cells(1) + cells(2)) * (cells(3) + cells(4))) + ((cells(5) * cells(6)) * (cells(7) * cells(8))))
    end do
    sink = total
  end subroutine

  subroutine store()
    real(8) :: x
    integer :: i
    x = seed
    do i = 1, steps
      cells(1) = x; cells(2) = x; cells(3) = x; cells(4) = x; cells(5) = x; cells(6) = x; cells(7) = x; cells(8) = x
    end do
  end subroutine

  ! Two a step.
  subroutine math_function()
    integer :: i
    do i = 1, steps
      sink = exp(seed) + sin(seed)
    end do
  end subroutine

  subroutine call()
    procedure(touch), pointer, volatile :: callee
    integer :: i
    callee => touch
    do i = 1, steps
      call callee()
    end do
  end subroutine

  subroutine touch()
    sink = 0
  end subroutine

  ! Forty elements a step, each read twice and written once.
  subroutine memory_byte()
    target = target + source
  end subroutine

  ! One in a thousand steps: every thread is woken, and waited for.
  subroutine round_trip()
    integer :: i
    do i = 1, steps / 1000
      !$omp parallel
      call touch()
      !$omp end parallel
    end do
  end subroutine

  subroutine time(name, kernel, each_step)
    character(*), intent(in) :: name
    procedure(touch) :: kernel
    real(8), intent(in) :: each_step
    integer(8) :: start, finish, rate, best
    integer :: run
    best = huge(best)
    do run = 1, 60
      call system_clock(start, rate)
      call kernel()
      call system_clock(finish)
      best = min(best, finish - start)
    end do
    print '(a, 1x, es12.5)', name, real(best, 8) / rate / (steps * each_step)
  end subroutine
end module

program probe
  use kernels
  implicit none
  call time('cycle', cycle, 2d0)
  call time('latency', latency, 2d0)
  call time('operation', operation, 12d0)
  call time('divide', divide, 8d0)
  call time('load', load, 8d0)
  call time('store', store, 8d0)
  call time('math_function', math_function, 2d0)
  call time('call', call, 1d0)
  source = seed
  call time('memory_byte', memory_byte, 40 * 24d0)
  call time('round_trip', round_trip, 1d-3)
end program
