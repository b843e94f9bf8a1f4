! Array statements and searches have versions for few elements. Each size around the limits must give what loops give.
module statements
  implicit none
contains
  subroutine compare(a, b, wanted, errors)
    integer, intent(in) :: a(:, :), b(:), wanted
    integer, intent(inout) :: errors
    integer :: turned(size(a, 2), size(a, 1)), rows(size(a, 1)), own_rows(size(a, 1)), place(2), best(2), i, j

    turned = transpose(a) + 1
    rows = sum(a, 2)
    own_rows = 0
    place = 0
    best = min(1, size(a))
    do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        if (turned(j, i) /= a(i, j) + 1) errors = errors + 1
        own_rows(i) = own_rows(i) + a(i, j)
        if (a(i, j) == wanted .and. place(1) == 0) place = [i, j]
        if (a(i, j) > a(best(1), best(2))) best = [i, j]
      end do
    end do
    i = 0
    if (place(1) > 0) i = place(1) + (place(2) - 1) * size(a, 1)
    errors = errors + count([rows /= own_rows, findloc(a, wanted) /= place, maxloc(a) /= best, findloc(b, wanted) /= i, &
      any(a == wanted) .neqv. i > 0, all(b /= wanted) .neqv. i == 0, sum(b) /= sum(own_rows)])
  end subroutine
end module

program few_elements
  use statements
  implicit none
  procedure(compare), pointer :: out_of_line
  integer :: values(700), m, n, at, errors, cases
  integer, parameter :: extents(*) = [0, 1, 2, 4, 5, 16, 17, 24, 25, 26]

  out_of_line => null()
  if (command_argument_count() == 0) out_of_line => compare
  values = [(modulo(at * 389, 1103), at = 1, size(values))]
  errors = 0
  cases = 0
  do m = 1, size(extents)
    do n = 1, size(extents)
      associate (elements => values(:extents(m) * extents(n)))
        do at = 1, size(elements) + 1
          if (at > 26 .and. at < size(elements)) cycle
          call out_of_line(reshape(elements, extents([m, n])), elements, values(at), errors)
          cases = cases + 1
        end do
      end associate
    end do
  end do
  print '(i0, a, i0)', errors, ' errors in ', cases
end program
