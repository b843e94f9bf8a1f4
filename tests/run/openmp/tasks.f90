! flags: -fopenmp
! Tasks, task loops and doacross loops. Each `meet` ends only if two threads are inside at the same time.
module work
  use omp_lib
  implicit none
  type box
    integer, allocatable :: items(:)
  end type
  integer :: arrivals = 0
contains
  subroutine meet(round)
    integer, intent(in) :: round
    integer :: seen
    !$omp atomic
    arrivals = arrivals + 1
    do
      !$omp atomic read
      seen = arrivals
      if (seen >= 2*round) exit
    end do
  end subroutine

  recursive integer function fibonacci(n) result(f)
    integer, intent(in) :: n
    integer :: a, b
    f = n
    if (n < 2) return
    !$omp task shared(a) final(n < 8)
    a = fibonacci(n - 1)
    !$omp end task
    !$omp task shared(b) if(mod(n, 5) /= 0)
    b = fibonacci(n - 2)
    !$omp end task
    !$omp taskwait
    f = a + b
  end function

  subroutine start_square(x, n)
    integer :: x, n
    !$omp task shared(x)
    x = n*n
    !$omp end task
  end subroutine
end module

program tasks
  use work
  implicit none
  integer, parameter :: n = 40
  integer :: i, j, k, last, x, y, z, total, sums(50), row(3), grid(0:n, 0:n), model(0:n, 0:n), hits(5, 7, 3)
  integer, allocatable :: grown(:)
  character(:), allocatable :: word
  complex :: c
  type(box) :: b
  logical :: is_final

  !$omp parallel num_threads(3)
  !$omp single
  do i = 1, 2
    !$omp task
    call meet(1)
    !$omp end task
  end do
  !$omp taskwait
  print '(i0)', fibonacci(22)
  !$omp task final(.true.) shared(is_final)
  is_final = omp_in_final()
  !$omp end task
  call start_square(x, 9)
  !$omp taskwait
  print '(i0, 2l2)', x, is_final, omp_in_final()
  do i = 1, 50
    row = i
    grown = [(j, j = 1, i)]
    word = repeat('a', i)
    c = cmplx(i, 1)
    b = box(grown)
    !$omp task firstprivate(row, grown, word, c, b)
    sums(i) = sum(row) + sum(grown) + len(word) + int(c) + size(b%items)
    !$omp end task
  end do
  !$omp end single
  !$omp master
  print '(l1)', all(sums == [(6*i + i*(i + 1)/2, i = 1, 50)])
  x = 1
  z = 0
  do i = 1, 200
    !$omp task depend(inout: x)
    x = mod(3*x + i, 1009)
    !$omp end task
    !$omp task depend(in: x) depend(out: y)
    y = x + 1
    !$omp end task
    !$omp task depend(in: x, y) depend(inout: z) if(mod(i, 7) /= 0)
    z = mod(2*z + x*y, 10007)
    !$omp end task
  end do
  do i = 1, 2
    !$omp task depend(in: z)
    call meet(2)
    !$omp end task
  end do
  !$omp taskwait
  print '(i0, 1x, i0)', x, z
  total = 0
  !$omp taskgroup
  do i = 1, 20
    !$omp task
    !$omp task
    !$omp atomic
    total = total + i
    !$omp end task
    !$omp end task
  end do
  !$omp end taskgroup
  !$omp taskloop num_tasks(2)
  do i = 1, 2
    call meet(3)
  end do
  hits = 0
  !$omp taskloop collapse(2) lastprivate(last) grainsize(2)
  do k = 3, 1, -1
    do j = 1, 7
      last = 10*k + j
      if (j == 4) goto 10
      hits(:, j, k) = hits(:, j, k) + last
10  end do
  end do
  print '(i0, 2(1x, i0))', total, last, sum(hits)
  !$omp end master
  !$omp end parallel

  ! One outer iteration, so only the inner loop can give both threads work.
  !$omp parallel do collapse(2) num_threads(2)
  do j = 1, 1
    do i = 1, 2
      call meet(4)
    end do
  end do
  hits = 0
  !$omp parallel do collapse(3) schedule(dynamic, 4) num_threads(3) lastprivate(i, j, k)
  do k = 1, 3
    do j = 7, 1, -2
      do i = 1, 5
        if (i == 2) cycle
        hits(i, j, k) = hits(i, j, k) + i + 10*j + 100*k
      end do
    end do
  end do
  print '(i0, 3(1x, i0))', sum(hits), i, j, k

  grid = 1
  model = 1
  do j = 1, n
    do i = 1, n - 1
      model(i, j) = mod(model(i - 1, j) + 2*model(i, j - 1) + 3*model(i + 1, j - 1), 1009)
    end do
  end do
  !$omp parallel do ordered(2) num_threads(3)
  do j = 1, n
    do i = 1, n - 1
      !$omp ordered depend(sink: j - 1, i) depend(sink: j - 1, i + 1) depend(sink: j, i - 1)
      if (i == 5 .and. j == 1 .or. i == 1 .and. j == 2) call meet(5)
      grid(i, j) = mod(grid(i - 1, j) + 2*grid(i, j - 1) + 3*grid(i + 1, j - 1), 1009)
      !$omp ordered depend(source)
    end do
  end do
  sums = 1
  !$omp parallel num_threads(3)
  !$omp do ordered(1) schedule(dynamic)
  do i = 46, 2, -2
    !$omp ordered depend(sink: i + 4)
    sums(i) = sums(i + 4) + i
    !$omp ordered depend(source)
  end do
  !$omp end parallel
  print '(l1, 1x, i0)', all(grid == model), sum(sums)
end program
