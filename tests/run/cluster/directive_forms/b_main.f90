program forms
  use layout
  implicit none
  integer :: i, j, total, counts(3), mine(2*number_of_processors()), sizes(number_of_processors()), owners(9), spread_out(9), uneven(9)
  real :: t
!HPF$ DISTRIBUTE mine(BLOCK(2)) ONTO ranks
!HPF$ DYNAMIC, RANGE (BLOCK), (GEN_BLOCK), (INDIRECT) :: spread_out, uneven
!HPF$ DISTRIBUTE ONTO ranks :: spread_out, uneven
!HPF$ NO SEQUENCE
  mine = 1
!HPF$ INDEPENDENT
  forall (i = 1:12, j = 1:10) field(i, j) = i + j*j
  call grow(30)
!HPF$ REDISTRIBUTE line(CYCLIC(3))
  call grow(35)
  sizes = 0
  sizes(size(sizes)) = 9
  owners = [(mod(i*i, size(sizes)) + 1, i = 1, 9)]
  spread_out = [(i, i = 1, 9)]
!HPF$ REDISTRIBUTE (GEN_BLOCK(sizes)) ONTO ranks :: uneven
!HPF$ REDISTRIBUTE spread_out(INDIRECT(owners)) ONTO ranks
  uneven = spread_out(9:1:-1)
  total = 0
  counts = 0
!HPF$ INDEPENDENT, NEW(i, t), REDUCTION(total, counts)
  do 10 j = 1, 10
!HPF$ ON HOME (line(4*j)), RESIDENT BEGIN
    t = j
!HPF$ END ON
!HPF$ INDEPENDENT, REDUCTION(total, counts)
    do 10 i = 1, 12
!HPF$ ON HOME (field(i, j))
      total = total + field(i, j)*int(t)
      counts(mod(i*j, 3) + 1) = counts(mod(i*j, 3) + 1) + 1
10 continue
  ! Programs name in NEW what the loop only reads.
  t = 2
!HPF$ INDEPENDENT, NEW(t, counts)
  do i = 1, 9
    spread_out(i) = int(t) + counts(1)
  end do
  if (any(spread_out /= 2 + counts(1)) .or. t /= 2) error stop 'NEW changed a value'
  call local(7, field(:, 2))
  call local(5)
  call old_style
  call old_style
  print '(*(i0, 1x))', sum(mine)/number_of_processors(), total, counts, sum(cells), hidden_sum(), uneven
contains
  subroutine local(n, extra)
    integer, intent(in) :: n
    integer, optional :: extra(-1:)
    integer :: work(0:n)
    integer, allocatable :: late(:)
!HPF$ TEMPLATE t(-n:2*n)
!HPF$ DISTRIBUTE t(CYCLIC(n/2))
!HPF$ ALIGN work(:) WITH t(:0)
!HPF$ ALIGN late(k) WITH work(k - 1)
!HPF$ DISTRIBUTE extra(BLOCK)
    work = n
    allocate (late(n), source=2)
    if (present(extra)) extra(:n - 2) = late + work(1:)
    block
      integer :: inner(n)
!HPF$ ALIGN inner(i) WITH t(2*i)
      inner = late*work(:n - 1)
      print '(i0)', sum(inner)
    end block
  end subroutine
end program
