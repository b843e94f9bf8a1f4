! The advice on each blocked loop, and for each directive that is advised, the loop that it frees.
subroutine overlap(p, q, n)
  real, pointer :: p(:), q(:)
  integer :: n, i, k(n)
  k = [(i, i = 1, n)]
  do i = 1, n   !~ serial: !$farro no_overlap(
    p(i) = q(k(i) / 2 + 1) + 1
  end do
end subroutine

subroutine work_array(a, w, k, n)
  integer :: n, k(n), i, j
  real :: a(n, n), w(n)
  do j = 1, n   !~ serial: add `!$farro private(w)`
    do i = 1, n
      if (a(i, j) > 0) w(i) = a(i, j)
    end do
    do i = 1, n
      if (a(i, j) > 0) a(i, j) = w(k(i))
    end do
  end do
  !$farro private(w)
  do j = 1, n   !~ threaded
    do i = 1, n
      if (a(i, j) > 0) w(i) = a(i, j)
    end do
    do i = 1, n
      if (a(i, j) > 0) a(i, j) = w(k(i))
    end do
  end do
end subroutine

subroutine scalars(a, b, n)
  integer :: n, i, kept, seed
  real :: a(n), b(n), t
  t = 0
  do i = 1, n   !~ serial: never needs t from an earlier iteration, set it at the top
    if (a(i) > 0) t = a(i)
    b(i) = t
  end do
  kept = 0
  do i = 1, n   !~ serial: in a loop of its own, the value of kept
    if (a(i) > 0) kept = kept + 1
    b(i) = kept
  end do
  seed = 1
  do i = 1, n   !~ serial: seed it from the index
    seed = mod(seed * 75, 65537)
    a(i) = seed
  end do
  do i = 1, n   !~ serial: no directive can help, since line 52 needs t
    t = t * a(i) + 1
    b(i) = t
  end do
end subroutine

subroutine distances(a, b, n)
  integer :: n, i, j
  real :: a(n, n), b(n)
  do i = 2, n   !~ serial: b(i - 1) reads what b(i) wrote one iteration earlier
    b(i) = b(i - 1) * b(i)
  end do
  do j = 1, n - 1   !~ serial: copy a before the loop, and let a(n + 1 - i, j + 1)
    do i = 1, n
      a(i, j) = a(n + 1 - i, j + 1)
    end do
  end do
end subroutine

subroutine ordered(a, n)
  integer :: n, i
  real :: a(n)
  real :: t
  do i = 1, n   !~ serial: draw the random numbers of line 75 into an array first
    call random_number(a(i))
  end do
  do i = 1, n   !~ serial: move line 78 out of the loop
    if (a(i) > 2) call cpu_time(a(i))
  end do
  ! A directive for the first obstacle would leave the second.
  do i = 2, n   !~ serial: no directive can help, since a(i - 1)
    call random_number(t)
    a(i) = a(i - 1) * t
  end do
end subroutine

program advice
  real, pointer :: p(:), q(:)
  real, allocatable :: a(:, :), b(:), c(:)
  integer, allocatable :: k(:)
  interface
    subroutine overlap(p, q, n)
      real, pointer :: p(:), q(:)
    end subroutine
  end interface
  n = 300 + command_argument_count()
  allocate (p(n), q(n), b(n), c(n), a(n, n), source=1.0)
  k = [(i, i = 1, n)]
  call overlap(p, q, n)
  call work_array(a, b, k, n)
  call scalars(q, c, n)
  call distances(a, b, n)
  call ordered(q, n)
  print *, nint(sum(p)), nint(sum(a)), nint(sum(b))
end program
