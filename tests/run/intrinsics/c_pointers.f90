! Addresses pass through C pointers and come back as Fortran pointers.
module twice
contains
  integer function double(i) bind(c)
    integer, value :: i
    double = 2*i
  end function
end module
program c_pointers
  use iso_c_binding
  use twice
  implicit none
  integer(c_int), target :: a(6) = [1, 2, 3, 4, 5, 6]
  integer(c_int), pointer :: one, grid(:,:)
  procedure(double), pointer :: f
  type(c_ptr) :: p
  p = c_null_ptr
  print *, c_associated(p), c_sizeof(a)
  p = c_loc(a)
  print *, c_associated(p), c_associated(p, c_loc(a(1))), c_associated(p, c_loc(a(2)))
  call c_f_pointer(c_loc(a(5)), one)
  call c_f_pointer(p, grid, [2, 3])
  call c_f_procpointer(c_funloc(double), f)
  grid(1, 3) = 50
  print *, one, grid(2, :), f(21), loc(a(3)) - loc(a)
end program
