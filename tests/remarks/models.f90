! Habits of large models: levels that come from data, neighbour lists, and counters in callees with several exits.
module model
  implicit none
  integer, parameter :: wide = 70, deep = 20, atoms = 900
  integer :: slab(wide, deep), distance(atoms), list(atoms), steps = 0, failures = 0, square(301, 301)
  type atom
    integer :: charge = 0, friends = 0, friend(30) = 1, mark = 0
  end type
contains
  subroutine descend(k)
    integer, intent(inout) :: k
    do while (k > 1)
      k = merge(k/2, 3*k + 1, mod(k, 2) == 0)
      steps = steps + 1
      if (k > 100000) then
        failures = failures + 1
        return
      end if
    end do
  end subroutine

  subroutine descend_by_count(k)
    integer, intent(inout) :: k
    do while (k > 1)
      k = k/(2 + mod(steps, 2))
      steps = steps + 1
      if (k == 5) return
    end do
  end subroutine
end module

program models
  use model
  implicit none
  integer, allocatable :: t(:, :, :), bottom(:, :), own(:, :), net(:, :), ends(:, :)
  type(atom) :: p(atoms)
  integer :: round, x(atoms), v(30000), n, rows, i, j, k, found, least, place, pull(atoms)
  n = 61 + command_argument_count(); rows = 10*n
  allocate (t(n, deep, rows), bottom(n, rows), own(n + 3, deep))
  t = reshape([(mod(i*7, 101), i = 1, size(t))], shape(t))
  bottom = reshape([(1 + mod(i*3, deep), i = 1, size(bottom))], shape(bottom))
  slab = 1; own = 2
  do j = 1, rows   !~ threaded: private slab, own
    slab(:n, :) = t(:, :, j)**2
    own(:n, :) = t(:, :, j) + j
    do i = 1, n
      slab(i, bottom(i, j)) = j
      do k = 1, bottom(i, j)
        t(i, k, j) = mod(slab(i, k) + own(i, bottom(i, j)), 103)
      end do
    end do
  end do
  print *, sum(t), sum(slab), sum(own)
  ! The deepest level is left over from an earlier row.
  do j = 1, rows   !~ threaded: speculates on slab
    slab(:n, :deep - 1) = t(:, 2:, j)
    do i = 1, n
      t(i, 1, j) = mod(slab(i, bottom(i, j)) + slab(1, deep), 103)
    end do
    slab(1, deep) = t(2, 1, j)
  end do
  print *, sum(t), sum(slab)

  x = [(mod(i*i, 1009), i = 1, atoms)]
  pull = 0
  do i = 1, atoms - 1   !~ threaded: speculates on distance
    do j = i + 1, atoms
      distance(j) = abs(x(i) - x(j))
    end do
    found = 0
    do j = i + 1, atoms
      if (distance(j) > 200) cycle
      found = found + 1; list(found) = j
    end do
    do k = 1, found
      pull(list(k)) = pull(list(k)) + distance(list(k))
    end do
  end do
  print *, sum(pull*x/1000), sum(distance)

  least = huge(least); place = 0
  do i = 1, atoms   !~ threaded: search for the extreme of least
    do j = 1, atoms
      if (j /= i .and. abs(3*x(i) - x(j) - 500) < least) then
        least = abs(3*x(i) - x(j) - 500); place = i*1000 + j
      end if
    end do
  end do
  print *, least, place

  p%charge = x
  do i = 1, atoms   !~ threaded
    do j = 1, atoms
      if (abs(p(i)%charge - p(j)%charge) > 9 .or. p(i)%friends == 30) cycle
      p(i)%friends = p(i)%friends + 1; p(i)%friend(p(i)%friends) = j
    end do
  end do
  do i = 1, atoms   !~ not threaded
    do j = 1, atoms
      k = 1 + mod(j, 30)
      p(i)%friend(k) = mod(p(i)%friend(k) + p(j)%friend(p(j)%friends), 1009)
    end do
  end do
  print *, sum(p%friends), sum(p%friend(2))

  allocate (net(3, atoms), ends(2, 4000*n), source=0)
  ends = reshape([(1 + mod(i*7, atoms), i = 1, size(ends))], shape(ends))
  do k = 1, size(ends, 2)   !~ threaded: sum into net
    net(:, ends(1, k)) = net(:, ends(1, k)) + mod(k*[1, 2, 3], 11)
    net(:, ends(2, k)) = net(:, ends(2, k)) - mod(k*[1, 2, 3], 13)
  end do
  do k = 1, size(ends, 2)   !~ threaded: when an inspector clears net
    net(:, ends(1, k)) = mod(net(:, ends(2, k)) + k, 1009)
  end do
  print *, sum(net)

  v = [(i, i = 1, size(v))]
  do i = 1, size(v)   !~ threaded: sum into steps
    call descend(v(i))
  end do
  print *, steps, failures, maxval(v)
  v = [(i, i = 1, size(v))]
  do i = 1, size(v)   !~ serial: steps carries a value
    call descend_by_count(v(i))
  end do
  print *, steps, sum(v)

  ! Watching a whole factorization would cost it its threads and lanes.
  do round = 1, n - 59   !~ not threaded
    square(:3*n, :3*n) = round
    do k = 1, 3*n
      if (square(k, k) < 0) stop 'negative'
      do j = 1, 3*n   !~ threaded
        if (j == k) cycle
        do i = 1, 3*n
          if (i /= k) square(i, j) = iand(square(i, j) + square(i, k)*square(k, j) + i, 1023)
        end do
      end do
    end do
    place = place + square(n, 3*n) + square(3*n + 1, 1)
  end do
  print *, place
end program
