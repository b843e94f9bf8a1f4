! ranks: 2 3 5
! A recurrence so short that each rank of a cyclic deal has one stretch of it. The ranks must still take turns.
program short_recurrence
  implicit none
  integer :: a(40), i, first, k
!HPF$ DISTRIBUTE a(CYCLIC(3))
  k = command_argument_count()
  forall (i = 1:40) a(i) = i + k
  do first = 2, 30, 4
    do i = first, first + 5 + k
      a(i) = mod(3*a(i - 1) + a(i + 1), 101)
    end do
    print '(6i4)', a(first:first + 5)
  end do
end program
