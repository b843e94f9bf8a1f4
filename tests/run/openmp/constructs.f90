! flags: -fopenmp
! Every construct and data clause, on teams of a fixed size.
module per_thread
  implicit none
  integer :: seed = 5
  real, allocatable :: history(:)
  !$omp threadprivate(seed, history)
contains
  ! Orphaned: it binds to whichever team calls it.
  subroutine add_squares(n, total)
    integer, intent(in) :: n
    integer, intent(inout) :: total
    integer :: i
    !$omp do reduction(+:total) schedule(guided, 2)
    do i = 1, n
      total = total + i * i
    end do
  end subroutine

  recursive integer function fibonacci(n) result(f)
    integer, intent(in) :: n
    integer :: a, b
    f = n
    if (n < 2) return
    !$omp task shared(a)
    a = fibonacci(n - 1)
    !$omp end task
    !$omp task shared(b) depend(out: b)
    b = fibonacci(n - 2)
    !$omp end task
    !$omp taskwait
    f = a + b
  end function
end module

program constructs
  use omp_lib
  use per_thread
  implicit none
  integer :: i, j, me, total, last, start, count, seen(0:3), owner(10), order(9), bins(0:2), grid(4, 3)
  integer(omp_lock_kind) :: lock
  integer, allocatable :: work(:)
  real(8) :: largest
  logical :: all_small
  character(:), allocatable :: word

  call omp_set_num_threads(4)
  print '(i2,l2,i2)', omp_get_num_threads(), omp_in_parallel(), omp_get_max_threads()
  !$ print '(a)', 'conditional'

  me = -1
  start = 10
  count = 0
  !$omp parallel private(me) &
  !$omp& firstprivate(start)
  me = omp_get_thread_num()
  start = start + me
  seen(me) = start
  !$omp barrier
  !$omp atomic
  count = count + seen(3 - me)
  !$omp end parallel
  print '(*(i3))', me, start, seen, count

  !$omp parallel do schedule(static, 2) lastprivate(last, i) num_threads(3)
  do i = 1, 10
    owner(i) = omp_get_thread_num()
    last = 3 * i
  end do
  print '(*(i3))', owner, last, i

  count = 0
  !$omp parallel do ordered schedule(dynamic)
  do i = 17, 1, -2
    !$omp ordered
    count = count + 1
    order(count) = i
    !$omp end ordered
  end do
  print '(*(i3))', order

  total = 0
  bins = 0
  largest = -1
  all_small = .true.
  !$omp parallel reduction(+:bins) reduction(max:largest) reduction(.and.:all_small)
  call add_squares(100, total)
  !$omp do collapse(2) schedule(dynamic, 1)
  do j = 1, 3
    do i = 1, 4
      grid(i, j) = 10 * i + j
      bins(mod(i, 3)) = bins(mod(i, 3)) + 1
      largest = max(largest, dble(i * j))
      all_small = all_small .and. i < 4
    end do
  end do
  !$omp end do nowait
  !$omp end parallel
  print '(i7,3i3,f5.1,l2,i4)', total, bins, largest, all_small, sum(grid)

  seen = 0
  count = 0
  call omp_init_lock(lock)
  !$omp parallel default(private) private(word, me) shared(seen, count, total, lock, grid)
  !$omp sections
  seen(0) = 1
  !$omp section
  seen(1) = 2
  !$omp end sections
  !$omp single
  word = 'shared'
  me = 7
  !$omp end single copyprivate(word, me)
  do i = 1, 1000
    !$omp critical (counting)
    count = count + me
    !$omp end critical (counting)
    call omp_set_lock(lock)
    total = total - len(word)
    call omp_unset_lock(lock)
  end do
  !$omp master
  seen(2) = omp_get_num_threads()
  !$omp end master
  !$omp workshare
  grid = grid + 1
  !$omp end workshare
  !$omp end parallel
  print '(*(i7))', seen, count, total, sum(grid)

  seed = 100
  !$omp parallel
  seen(omp_get_thread_num()) = seed
  seed = seed + omp_get_thread_num()
  !$omp end parallel
  print '(*(i4))', seen
  history = [1., 2.]
  work = [1, 2, 3]
  !$omp parallel copyin(history) private(work)
  work = seed
  seen(omp_get_thread_num()) = sum(work) + int(sum(history))
  !$omp parallel
  if (omp_get_num_threads() /= 1 .or. omp_get_level() /= 2) error stop 'nested'
  !$omp end parallel
  !$omp end parallel
  print '(*(i4))', seen, work

  !$omp parallel if (count < 0)
  print '(i2)', omp_get_num_threads()
  !$omp end parallel
  !$omp parallel
  !$omp single
  total = fibonacci(12)
  !$omp end single
  !$omp end parallel
  print '(i4)', total

  order(1) = 1
  !$omp parallel do ordered(1)
  do i = 2, 9
    !$omp ordered depend(sink: i - 1)
    order(i) = 2 * order(i - 1)
    !$omp ordered depend(source)
  end do
  !$omp target teams distribute parallel do simd map(tofrom: order) reduction(+:total)
  do i = 1, 9
    total = total + order(i)
  end do
  print '(i4)', total
end program
