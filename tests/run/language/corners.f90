! Rules of the standard, and habits of gfortran, that few programs meet.
module corners_types
  implicit none
  type :: counted
    integer :: id = 0
  contains
    procedure :: copy
    generic :: assignment(=) => copy
    final :: count_final
  end type
  type :: outer
    type(counted) :: part
  end type
  type :: holder
    integer, allocatable :: values(:)
    procedure(own_size), pointer :: measure => own_size
  end type
  integer :: finals = 0
  character(5), target :: greeting = 'hello'
  character(:), pointer :: shown => greeting
  real :: level = 1
  namelist /settings/ level
contains
  elemental subroutine copy(to, from)
    class(counted), intent(inout) :: to
    class(counted), intent(in) :: from
    to%id = from%id
  end subroutine

  subroutine count_final(self)
    type(counted), intent(inout) :: self
    finals = finals + 1
  end subroutine

  integer function own_size(self)
    class(holder), intent(in) :: self
    own_size = size(self%values)
  end function

  function stars(counts)
    integer, intent(in) :: counts(10:)
    integer :: twice(2 * size(counts))
    character(sum(counts(11:)) + size(twice)) :: stars
    stars = repeat('*', len(stars))
  end function

  subroutine restart(was, values, count)
    logical, intent(in) :: was
    integer, allocatable, intent(out) :: values(:)
    integer, value :: count
    print '(2l2,i2)', was, allocated(values), count
  end subroutine
end module

program corners
  use corners_types, renamed => settings
  implicit none
  integer(8), allocatable :: wide(:), never(:)
  integer, allocatable :: narrow(:)
  type(holder) :: held
  type(counted) :: row(6)
  type(outer) :: a, b
  integer :: i, zero, total, scratch(3), table(4)
  character(40) :: lines(3)

  allocate (wide(-1:1), source=7_8)
  narrow = wide
  held = holder(wide)
  print '(3i3)', lbound(narrow), lbound(held%values), held%measure()
  call restart(allocated(narrow), narrow, size(narrow))
  narrow = int(wide)
  held = holder(never)
  print '(i3,l2)', lbound(narrow), allocated(held%values)

  row%id = [(i, i = 1, 6)]
  row(::2) = row(1:3)
  print '(6i2)', row%id
  finals = 0
  b = a
  print '(i2)', finals

  print '(a,1x,a)', shown, stars([1, 2, 3])
  write (lines, nml=renamed)
  print '(a)', trim(lines(1))

  zero = command_argument_count()
  table = 1
  where (table > 1) table = 8 / zero
  total = 0
  do concurrent (i = 1:4) local(scratch) reduce(+:total)
    scratch = i
    total = total + sum(scratch) * table(i)
  end do
  print '(i3)', total
  table = [2, 3, 1, 4]
  print '(2i2)', shape(reshape([1, 2, 3], table(zero + 2:zero + 3)))
end program
