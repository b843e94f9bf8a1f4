! Builds lines from pieces, splits them again, and counts the words in a table of deferred-length keys.
module words
  implicit none
  type entry
    character(:), allocatable :: key
    integer :: count = 0
  end type
  type(entry) :: table(0:8191)
contains
  function spelled(number) result(text)
    integer, value :: number
    character(:), allocatable :: text
    text = ''
    do while (number > 0)
      text = achar(iachar('a') + mod(number, 6))//text
      number = number/6
    end do
  end function

  subroutine note(word)
    character(*), intent(in) :: word
    integer :: slot, i
    slot = 0
    do i = 1, len(word)
      slot = mod(slot*31 + iachar(word(i:i)), size(table))
    end do
    do while (allocated(table(slot)%key))
      if (table(slot)%key == word) exit
      slot = mod(slot + 1, size(table))
    end do
    table(slot)%key = word
    table(slot)%count = table(slot)%count + 1
  end subroutine
end module

program word_counts
  use words
  implicit none
  character(:), allocatable :: line
  integer :: lines, i, j, comma
  read (*, *) lines
  do i = 1, lines
    line = ''
    do j = 1, 10
      line = line//' '//spelled(1 + mod(i*j, 2003))//' ,'
    end do
    do while (len(line) > 0)
      comma = index(line, ',')
      call note(trim(adjustl(line(:comma - 1))))
      line = line(comma + 1:)
    end do
  end do
  print '(a,i0,a,i0)', 'words ', count(table%count > 0), ' most ', maxval(table%count)
end program
