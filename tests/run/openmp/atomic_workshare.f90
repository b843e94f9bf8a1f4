! flags: -fopenmp
program atomic_workshare
  implicit none
  integer, parameter :: n = 3000
  integer :: i, calls, next, ticket, tickets(n), bins(0:6), a(40, 30), b(40, 30), v(40), total
  integer, allocatable :: c(:, :)
  integer(1) :: tiny
  real :: low
  real(8) :: half
  complex :: z
  logical :: odd
  calls = 0; next = 0; tickets = 0; bins = 0; tiny = 0; low = 1e9; half = 0; z = 0; odd = .false.
  !$omp parallel do num_threads(3) private(ticket)
  do i = 1, n
    !$omp atomic
    bins(mod(i, 7)) = bins(mod(i, 7)) + counted(i)
    !$omp atomic capture
    next = next + 1
    ticket = next
    !$omp end atomic
    tickets(ticket) = tickets(ticket) + 1
    !$omp atomic
    half = 0.5 + half
    !$omp atomic
    low = min(low, real(abs(i - 77)) - 2, 5.0)
    !$omp atomic
    tiny = ieor(tiny, int(mod(i, 100) - 50, 1))
    !$omp atomic
    odd = odd .neqv. mod(i, 1000) == 0
    !$omp atomic
    z = z + (1, -1)
  end do
  print '(9(i0, 1x), 2l2, 4f8.1)', bins, calls, tiny, all(tickets == 1), odd, half, low, z
  a = reshape([(mod(i*i, 13), i = 1, size(a))], shape(a))
  allocate (c(40, 30))
  !$omp parallel num_threads(3)
  !$omp workshare
  a = a + a(40, 30) + a(1, 1)
  b = a(40:1:-1, :)
  where (b > 9) b = -b
  total = sum(b)
  c = cshift(b, 1, 2) + total
  b(2:, :) = b(:39, :)
  forall (i = 1:40) v(i) = c(i, 3) + i
  v = unpack(c(:, 1), v > 20 + total, a(:, 1))
  !$omp end workshare
  !$omp end parallel
  print '(5(i0, 1x))', sum(a), sum(b), sum(c), sum(v*[(i, i = 1, 40)]), total
contains
  integer function counted(k)
    integer, intent(in) :: k
    !$omp atomic
    calls = calls + 1
    counted = k
  end function
end program
