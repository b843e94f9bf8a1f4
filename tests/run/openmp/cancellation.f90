! flags: -fopenmp
! environment: OMP_CANCELLATION=true
! environment: OMP_PLACES=threads
! environment: OMP_PROC_BIND=spread
! Each construct would never end, or would count too much, if it were not cancelled.
program cancellation
  use omp_lib
  implicit none
  integer :: i, found, count, total, places(0:1)
  integer, allocatable :: held(:)
  real :: part, parts(3)
  print *, omp_get_cancellation()

  found = 0
  total = 0
  !$omp parallel num_threads(3)
  !$omp do schedule(dynamic, 2)
  do i = 1, huge(i) - 1
    if (i == 7) found = i
    !$omp cancel do if (i == 7)
  end do
  !$omp do
  do i = 1, 3
    !$omp cancel do if (i == 2)
    do
      !$omp cancellation point do
    end do
  end do
  ! The next loop is whole.
  !$omp do schedule(dynamic) reduction(+: total)
  do i = 1, 100
    !$omp cancellation point do
    total = total + i
  end do
  !$omp sections
  do
    !$omp cancellation point sections
  end do
  !$omp section
  !$omp cancel sections
  !$omp end sections
  !$omp end parallel
  print *, found, total

  count = 0
  !$omp parallel num_threads(3) private(held) reduction(+: total)
  allocate (held(10))
  !$omp cancel parallel if (omp_get_thread_num() == 1)
  call orphaned
  !$omp barrier
  count = 1
  !$omp end parallel
  print *, count

  held = [1, 2]
  !$omp parallel num_threads(3)
  !$omp single
  !$omp taskgroup
  !$omp task depend(out: count)
  !$omp cancel taskgroup
  count = 1
  !$omp end task
  !$omp task depend(inout: count)
  count = 2
  !$omp end task
  !$omp task firstprivate(held)
  do
    !$omp cancellation point taskgroup
  end do
  !$omp end task
  !$omp end taskgroup
  !$omp task
  found = 8
  !$omp end task
  !$omp end single
  !$omp end parallel
  print *, count, found

  !$omp parallel num_threads(2) proc_bind(master)
  places(omp_get_thread_num()) = omp_get_place_num()
  !$omp end parallel
  print *, places

  ! The first task waits for the last, so they must run at once. The parts still add up in order.
  part = 1e8
  parts = 0
  found = 0
  !$omp parallel num_threads(2)
  !$omp single
  !$omp taskloop num_tasks(3) reduction(+: part, parts) private(count)
  do i = 1, 3
    do while (i == 1)
      !$omp atomic read
      count = found
      if (count == 1) exit
    end do
    if (i == 3) then
      !$omp atomic write
      found = 1
    end if
    part = part + merge(-1e8, 1.0, i == 1)
    parts(i) = i
  end do
  !$omp end single
  !$omp end parallel
  print *, part, parts

  ! A target has its own copy of a scalar that is not mapped, even if a mapped section mentions it.
  i = 1
  count = 0
  total = 0
  !$omp target map(tofrom: parts(i:))
  i = 2
  !$omp end target
  !$omp target parallel do reduction(+: total)
  do found = 1, 4
    if (found == 4) count = 1
    total = total + found
  end do
  print *, i, count, total
contains
  subroutine orphaned
    real :: x
    x = 1
    !$omp single
    x = 2
    !$omp end single copyprivate(x)
  end subroutine
end program
