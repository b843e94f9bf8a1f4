! Loop counts near the limits, the DO variable afterwards, selections, and jumps out of scopes.
program control
  implicit none
  integer :: i, n, k
  integer(1) :: tiny
  character(5) :: word
  complex :: z

  n = 0
  do i = huge(i) - 5, huge(i) - 1, 2
    n = n + 1
  end do
  print *, n
  do i = 10, 1
  end do
  print *, i
  do i = 10, 1, -4
  end do
  print *, i
  n = 0
  do tiny = -100, 100, 20
    n = n + tiny + 1
  end do
  print *, n
  outer: do i = 1, 5
    block
      integer, allocatable :: work(:)
      integer :: automatic(i)
      allocate (work(i))
      automatic = i
      if (i == 2) cycle outer
      if (i == 4) exit outer
      print *, sum(automatic)
    end block
  end do outer
  print *, i
  do k = 1, 4
    word = 'applepear zebrab    '(5*k-4:5*k)
    select case (word)
    case ('apple', 'b'); print *, 'listed'
    case ('m':'q'); print *, 'middle'
    case default; print *, 'other'
    end select
  end do
  k = -3
  z = (0.0, 2.0)
  print *, 2**k, (-1)**k, 2.0**k, 3**(-k), z**k, z / (1.0, 1.0), z**2
end program
