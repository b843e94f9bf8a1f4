! flags: -fopenmp
! LINEAR, nested teams, reductions declared in inner scopes, and the forms of OpenMP 5 that a host needs.
program forms
  use omp_lib
  implicit none
  integer :: i, j, k, n, a(60), b(6, 10), who(60)

  call omp_set_num_threads(3)
  j = 4
  k = 1
  !$omp parallel do linear(j:2) linear(k)
  do i = 1, 60
    j = j + 2
    a(i) = j + 1000*k
    k = k + 1
    who(i) = omp_get_thread_num()
  end do
  print *, j, k, a(1), a(60), sum(a), maxval(who)
  k = 0
  !$omp parallel do collapse(2) linear(k:3) schedule(dynamic, 7)
  do j = 1, 10
    do i = 1, 6
      b(i, j) = k
      k = k + 3
    end do
  end do
  print *, k, all(b == reshape([(3*i, i = 0, 59)], [6, 10]))

  do k = 1, 2
    call omp_set_max_active_levels(k)
    b = 0
    !$omp parallel num_threads(2)
    !$omp parallel num_threads(3)
    !$omp barrier
    b(1 + omp_get_thread_num(), 1 + omp_get_ancestor_thread_num(1)) = omp_get_active_level()
    !$omp end parallel
    !$omp end parallel
    print '(*(i2))', b(:3, :2)
  end do

  !$omp parallel loop order(concurrent)
  do i = 1, 60
    a(i) = i
  end do
  !$omp parallel
  !$omp loop
  do i = 1, 60
    a(i) = a(i) + 1
  end do
  !$omp masked filter(2)
  n = omp_get_thread_num()
  !$omp end masked
  !$omp end parallel
  !$omp parallel master taskloop num_threads(2) grainsize(9) firstprivate(n)
  do i = 1, 60
    a(i) = a(i) + n
  end do
  !$omp target teams loop collapse(2) map(from: b)
  do j = 1, 10
    do i = 1, 6
      b(i, j) = i*j
    end do
  end do
  k = 0
  !$omp parallel master
  !$omp taskgroup task_reduction(+: k)
  do i = 1, 60
    !$omp task in_reduction(+: k)
    k = k + a(i)
    !$omp end task
  end do
  !$omp end taskgroup
  !$omp end parallel master
  print *, n, sum(a), sum(b), k

  block
    !$omp declare reduction(most: integer: omp_out = max(omp_out, omp_in)) initializer(omp_priv = -1)
    k = 0
    !$omp parallel do reduction(most: k)
    do i = 1, 60
      k = max(k, mod(7*i, 53))
    end do
  end block
  print *, k, least()
contains
  integer function least()
    !$omp declare reduction(fewest: integer: omp_out = min(omp_out, omp_in)) initializer(omp_priv = omp_orig)
    least = 99
    !$omp parallel do reduction(fewest: least)
    do i = 1, 60
      least = min(least, a(i))
    end do
  end function
end
