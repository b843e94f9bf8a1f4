! Recursion that becomes a loop or is unfolded, beside twins that need their own frames.
module recursion
  implicit none
  integer :: trail = 0
contains
  recursive integer function fibonacci(n) result(f)
    integer, intent(in) :: n
    f = n
    if (n > 1) f = fibonacci(n - 1) + fibonacci(n - 2)
  end function

  recursive integer function divisor(a, b) result(d)
    integer, intent(in) :: a, b
    d = a
    if (b /= 0) d = divisor(b, mod(a, b))
  end function

  recursive integer function mixed(n) result(m)
    integer, intent(in) :: n
    if (n == 0) then
      m = 1
    else if (mod(n, 2) == 0) then
      m = n + mixed(n - 1)
    else
      m = n * mixed(n - 1)
    end if
  end function

  recursive integer function late(n) result(m)
    integer, intent(in) :: n
    trail = trail + n
    m = 0
    if (n > 0) then
      m = late(n - 1)
      m = m + trail
    end if
  end function

  recursive subroutine sort(a, low, high)
    integer, intent(inout) :: a(*)
    integer, intent(in) :: low, high
    integer :: i, last
    if (high <= low) return
    last = low
    do i = low + 1, high
      if (a(i) >= a(low)) cycle
      last = last + 1
      if (last < i) a([last, i]) = a([i, last])
    end do
    if (last > low) a([low, last]) = a([last, low])
    call sort(a, low, last - 1)
    call sort(a, last + 1, high)
  end subroutine

  recursive subroutine swap_turns(a, b, n)
    integer, intent(inout) :: a(2), b(2)
    integer, intent(in) :: n
    a = a + n * b
    if (n > 0) call swap_turns(b, a, n - 1)
  end subroutine
end module

program tail_calls
  use recursion
  implicit none
  integer :: none, i, j, a(9), b(2)

  none = command_argument_count()
  print '(5(1x,i0))', fibonacci(20 + none), divisor(1071, 462 + none), divisor(5 + none, none), mixed(7 + none), late(4 + none)
  a = [(mod(7 * i, 11 + none), i = 1, 9)]
  call sort(a, 1, 9)
  b = 1
  call swap_turns(a, b, 3 + none)
  print '(11(1x,i0))', a, b

  ! Counters that are stepped before their test, or in both arms of a branch.
  do j = none, 9, 9
    i = 0
    do
      i = i + 2
      if (i > j) exit
      a(i) = i
    end do
    b(1) = i
    do i = 1, 4
      if (a(i) > 3) then
        b(1) = b(1) - 1
        b(2) = b(2) + b(1)
      else
        b(1) = b(1) - 1
        b(2) = 2 * b(2)
      end if
    end do
    print '(11(1x,i0))', a, b
  end do
end program
