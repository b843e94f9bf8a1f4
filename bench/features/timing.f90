! Times a row of table.txt.
module timing
  use state, only: start
  implicit none
  real(8), parameter :: shortest_batch = 1d-3
contains
  subroutine time(name, sizes, set_up, row)
    character(*) :: name, sizes
    external set_up, row
    if (sizes == 'both') then
      call at_size(name // '/small', 4, 12)
      call at_size(name // '/large', 200, 2000)
    else
      call at_size(name, 200, 2000)
    end if
  contains
    ! Prints the nanoseconds that one call takes in the quickest of a few batches.
    subroutine at_size(label, side, length)
      character(*) :: label
      integer :: side, length, repeats, batch
      real(8) :: best
      call start(side, length)
      call set_up
      repeats = 1
      do while (min(seconds(row, repeats), seconds(row, repeats)) < shortest_batch)
        repeats = 2 * repeats
      end do
      best = huge(best)
      do batch = 1, 3
        best = min(best, seconds(row, repeats))
      end do
      print '(a, f16.2)', label, 1d9 * best / repeats
    end subroutine
  end subroutine

  real(8) function seconds(row, repeats)
    external row
    integer :: repeats
    integer(8) :: first, last, rate
    call system_clock(first, rate)
    call run_row(row, repeats)
    call system_clock(last)
    seconds = real(last - first, 8) / rate
  end function
end module
