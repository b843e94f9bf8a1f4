program inquiries
  use hpf_library
  implicit none
  real :: a(20, 20), b(10), c(6), plain(2:4)
  integer :: lb(2), ub(2), stride(2), map(2), info(2), extents(2), rank, n, owners(40), counts(8)
  logical :: same, dynamic
  character(10) :: names(2)
  !HPF$ TEMPLATE t(40, 20)
  !HPF$ DYNAMIC t
  !HPF$ DISTRIBUTE t(CYCLIC(4), *)
  !HPF$ ALIGN a(i, j) WITH t(2*j, 21 - i)
  !HPF$ ALIGN b(i) WITH a(*, i + 5)
  !HPF$ ALIGN c(*) WITH t(7, 3)
  call hpf_alignment(a, lb, ub, stride, map, same, dynamic, n)
  print '(8i3,2l2,i3)', lb, ub, stride, map, same, dynamic, n
  call hpf_alignment(a(3, 10:2:-4), lb, ub, stride, ncopies=n)
  print '(4i3)', lb(1), ub(1), stride(1), n
  call hpf_template(b, rank, lb, ub, names, info, n, dynamic)
  print '(5i3,2(1x,a),3i3,l2)', rank, lb, ub, names, info, n, dynamic
  call hpf_template(c, axis_type=names, axis_info=info)
  print '(2(1x,a),2i3)', names, info
  call hpf_distribution(b, names, info, rank, extents)
  print '(2(1x,a),2i3,l2)', names, info(1), rank, extents(1) == number_of_processors()
  call hpf_map_array(a, 1, owners)
  print '(l2)', all(owners == [(mod(n/4, number_of_processors()) + 1, n = 0, 39)])
  !HPF$ REDISTRIBUTE t(*, BLOCK)
  call hpf_distribution(a, names, info)
  call hpf_number_mapped(a, 1, counts)
  print '(2(1x,a),2l2)', names, info(2) == counts(1), sum(counts(:number_of_processors())) == 20
  call hpf_template(plain, rank, lb, ub)
  call hpf_distribution(plain, names)
  print '(3i3,1x,a)', rank, lb(1), ub(1), trim(names(1))
end
