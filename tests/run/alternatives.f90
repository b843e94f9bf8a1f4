! Alternative implementations, chosen by problem size and by target.
module choices
  implicit none
  integer, target :: cells(2) = [10, 20]
contains
  subroutine scale(n, a, factor)
    integer, intent(in) :: n
    real, intent(inout) :: a(n)
    real, intent(in), optional :: factor
    !$farro alternative(scale_none, n == 0), alternative(scale_few, n < 4)
    !$farro alternative(scale_none, target('z80'))
    a(n) = -1
    print *, 'general', n
  end subroutine

  subroutine scale_few(n, a, factor)
    integer, intent(in) :: n
    real, intent(inout) :: a(n)
    real, intent(in), optional :: factor
    if (present(factor)) a = a * factor
    print *, 'few', n, present(factor)
  end subroutine

  subroutine scale_none(n, a, factor)
    integer, intent(in) :: n
    real, intent(inout) :: a(n)
    real, intent(in), optional :: factor
    print *, 'none'
  end subroutine

  elemental integer function twice(k) result(r)
    integer, intent(in) :: k
    integer :: double, x
    double(x) = x + x
    !$farro alternative(shifted, k > 0 .and. (target(avx2) .or. target(aarch64)))
    r = double(k)
  end function

  elemental integer function shifted(k)
    integer, intent(in) :: k
    shifted = shiftl(k, 1)
  end function

  logical function is_known()
    !$farro alternative(yes, target(x86_64) .neqv. target(aarch64))
    is_known = .false.
  end function

  logical function yes()
    yes = .true.
  end function

  function cell(k)
    integer, intent(in) :: k
    integer, pointer :: cell
    !$farro alternative(last_cell, k > size(cells))
    cell => cells(k)
  end function

  function last_cell(k)
    integer, intent(in) :: k
    integer, pointer :: last_cell
    last_cell => cells(size(cells))
  end function
end module

program alternatives
  use choices
  implicit none
  real :: a(5) = 1
  integer :: i
  call scale(0, a)
  call scale(3, a)
  call scale(2, a, 3.0)
  call scale(5, a, 3.0)
  print '(5f5.1)', a
  print *, sum(twice([(i, i = -100, 1000)])), is_known(), cell(1), cell(7)
end program
