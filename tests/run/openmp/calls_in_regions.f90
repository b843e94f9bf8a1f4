! flags: -fopenmp
! A callee may wait for the team, after which shared variables have new values.
module steps
  implicit none
  integer :: calls = 0
  !$omp threadprivate(calls)
contains
  subroutine pause_here
    !$omp barrier
  end subroutine
  integer function paused()
    !$omp barrier
    paused = 0
  end function
  subroutine double(x, y)
    integer :: x, y
    y = 2 * x
    calls = calls + 1
  end subroutine
end module

program calls_in_regions
  use omp_lib
  use steps
  implicit none
  integer :: shared, seen, round, i, total, marks(1000), count, drawn, owners(10), last
  integer(1) :: small
  integer(8) :: large
  shared = 0
  seen = 0
  total = 0
  marks = 0
  count = 0
  small = 0
  large = 2_8**40
  call omp_set_num_threads(num_threads=3_8)
  !$omp parallel private(round, drawn) reduction(+: seen, total)
  do round = 1, 5
    if (omp_get_thread_num() == mod(round, 3)) shared = shared + round
    call pause_here
    seen = seen + shared
    drawn = paused()
    seen = seen + drawn
  end do
  ! Long dynamic loops, which a thread may enter before another has left the last.
  do round = 1, 4
    !$omp do schedule(dynamic, round)
    do i = 1, size(marks) - round
      call double(i, drawn)
      !$omp atomic
      marks(i) = drawn + marks(i)
    end do
    !$omp end do nowait
  end do
  ! Chunks go round the team in order.
  !$omp do schedule(static, 3) lastprivate(last)
  do last = 21, 3, -2
    owners(last / 2) = omp_get_thread_num()
  end do
  total = calls
  do i = 1, 20
    !$omp atomic capture
    count = count - 2
    drawn = count
    !$omp end atomic
    seen = seen + drawn
    !$omp atomic
    small = small + 2_1
    !$omp atomic
    large = large - i
  end do
  !$omp end parallel
  print *, seen, total, sum(marks), count, small, large
  print '(*(i2))', owners, last
end program
