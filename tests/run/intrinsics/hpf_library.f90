! HPF_LIBRARY, the processor inquiries and EXTRINSIC with no directives.
extrinsic (hpf_local) module helpers
contains
  pure extrinsic (language='HPF', model='SERIAL') integer function twice(n)
    integer, intent(in) :: n
    twice = 2*n
  end function
end module
extrinsic (hpf) program library
  use hpf_library
  use helpers
  implicit none
  logical, parameter :: t = .true., f = .false.
  integer :: a(3, 3), v(5), big(1000), order(1000), each(number_of_processors()), d, i
  character(2) :: words(4)
  a = reshape([1, 4, 7, 2, 5, 8, 3, 6, 9], [3, 3])
  v = [3, 1, 4, 1, 5]
  words = ['pq', 'ab', 'zz', 'aa']
  call show([size(each)/number_of_processors(), processors_shape()/size(each), twice(2)])
  call show([ilen([4, -4, 0, -1, 255]), popcnt(7), iall([7, 5])])
  call show([sum_prefix(v), sum_suffix(v), sum_prefix(v, exclusive=t)])
  call show([product_prefix(v, mask=v > 1), maxval_prefix(v), minval_suffix(v, segment=[t, t, f, f, t])])
  call show([count_prefix(v > 2), copy_prefix(v, segment=[t, t, f, f, f]), copy_suffix(v)])
  call show([iany_prefix(v), iall_prefix(v, exclusive=t), iparity_suffix(v)])
  call show([sum_prefix(a)])
  do d = 1, 2
    call show([sum_prefix(a, d, a /= 5), grade_down(a, dim=d)])
  end do
  print '(15l2)', all_prefix(v > 1), any_suffix(v == 4), parity_prefix(v == 1, exclusive=t)
  call show([sum_scatter(v, [10, 20, 30], [1, 3, 1, 3, 1]), maxval_scatter(v, [2, 2], [1, 2, 1, 2, 1], v < 5)])
  call show([copy_scatter(v(:3), a, [1, 2, 3], 2), count_scatter(v > 1, [0, 0], [1, 1, 2, 2, 2])])
  call show([grade_up(v, dim=1), grade_down(v), sort_up(v), sort_down(a)])
  call show([grade_up(mod(a, 3))])
  print '(8a3, 3f5.1)', sort_up(words), copy_prefix(words), sum_prefix([0.5, 1.0, 2.0])
  big = [(mod(i*i, 101), i = 1, 1000)]
  order = grade_up(big, 1)
  print *, all(big(order(:999)) < big(order(2:)) .or. big(order(:999)) == big(order(2:)) .and. order(:999) < order(2:))
contains
  subroutine show(values)
    integer, intent(in) :: values(:)
    print '(*(i0, :, 1x))', values
  end subroutine
end program
