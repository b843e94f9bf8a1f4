! flags: -fcheck=assertions
! status: 2
! stderr: checked_assertions.f90:31:3
! stderr: one iteration depends on another through b
program checked_assertions
  implicit none
  integer :: i, k, at(100), a(101), b(100), work(4)

  at = [(101 - i, i = 1, 100)]
  a = 1
  b = 0
  !$farro independent, private(work), range(at, 1, 100)
  do i = 1, 100
    do k = 0, 3
      work(1 + mod(k + at(i), 4)) = k
    end do
    b(at(i)) = work(1 + mod(i, 4))
  end do
  !GCC$ ivdep
  do i = 1, 100
    a(i) = a(102 - at(i)) + b(i)
  end do
  !$farro no_overlap(a, b)
  do i = 1, 100
    a(i) = a(i) + b(at(i))
  end do
  print *, sum(a), sum(b)

  at(70) = at(3)
  !$farro independent
  do i = 1, 100
    b(at(i)) = i
  end do
  print *, sum(b)
end program
