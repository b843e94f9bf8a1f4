module own
  use handles, only: handle, world
  type(handle) :: mine = world
end module

use library
use own
implicit none
type(leaf) :: it
integer(c_int) :: byte
it%title = 'top'
it%values = [1, 2, 3]
flag = 3
print '(2f7.3, 3l2)', limits(0:1), limits(2) == huge(1d0), mine == world, it%is_ripe
print '(a, 2i3, f5.1)', motto(:6), len(motto), iachar(motto(8:8)), unit%im
print '(a, 1x, a)', show(5, width=2), show(it%node)
print '(*(f5.1))', mapped(twice, it%values(::2), scale=2.0)
call first_byte('x', byte)
print '(2i2, *(f5.1))', calls, byte, table, level
contains
real function twice(x)
  real, intent(in) :: x
  twice = 2*x
end function
end
