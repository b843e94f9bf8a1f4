! ranks: 1 2 3 5
! Each rank runs a local procedure on its own part of the arrays. The output is the same for any number of ranks.
module parts
  implicit none
contains
  extrinsic (hpf_local) subroutine number(a, base)
    use hpf_local_library
    integer, intent(out) :: a(:, :)
    integer, intent(in) :: base
    integer :: i, j, g(2), l(2)
    logical :: here
    do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        call local_to_global(a, [i, j], g)
        call global_to_local(a, g, l, here)
        if (.not. here .or. any(l /= [i, j])) error stop 'subscripts'
        a(i, j) = base + 100*g(1) + g(2)
      end do
    end do
  end subroutine

  extrinsic (hpf_local) subroutine add_up(x, weights, sums, ranks)
    use hpf_local_library
    real, intent(in) :: x(:), weights(20000)
    real, intent(out) :: sums(:)
    integer, intent(out) :: ranks(:)
    !HPF$ DISTRIBUTE x(CYCLIC(3))
    !HPF$ DISTRIBUTE sums(BLOCK)
    !HPF$ ALIGN ranks(:) WITH sums(:)
    if (size(sums) /= 1 .or. global_size(x) /= 5000) error stop 'sizes'
    if (number_of_processors() > 1) then
      if (any(local_uindex(x, 1) - local_lindex(x, 1) > 2)) error stop 'blocks'
      if (local_blkcnt(x, 1) /= (size(x) + 2)/3) error stop 'block count'
    end if
    sums(1) = sum(x)*weights(19999)
    ranks(1) = my_processor()
  end subroutine
end module

program local_procedures
  use parts
  implicit none
  interface
    extrinsic (hpf_local) subroutine axpy(y, x, factor)
      real, intent(inout) :: y(:)
      real, intent(in) :: x(:), factor
      !HPF$ TEMPLATE t(2*size(y))
      !HPF$ DISTRIBUTE t(BLOCK)
      !HPF$ ALIGN y(i) WITH t(2*i)
      !HPF$ ALIGN x(i) WITH y(i)
    end subroutine
  end interface
  integer :: a(40, 90), b(7, 9), small(2, 2), ranks(number_of_processors()), i, j
  real :: x(5000), y(5000), weights(20000), sums(number_of_processors())
  !HPF$ DISTRIBUTE a(CYCLIC, BLOCK)
  !HPF$ ALIGN b(i, *) WITH a(3*i, *)
  !HPF$ DISTRIBUTE (BLOCK) :: x, weights
  !HPF$ DISTRIBUTE y(CYCLIC)

  call number(a, 0)
  print *, count(a /= reshape([((100*i + j, i = 1, 40), j = 1, 90)], shape(a)))
  call number(a(30:2:-7, 5:60:2), 10000)
  call number(b, 0)
  call number(small, 5)
  print *, sum(a), a(30, 5), a(2, 59), a(3, 59), sum(b), small
  x = [(mod(i, 7), i = 1, size(x))]
  y = 1
  weights = 2
  call add_up(x, weights, sums, ranks)
  print *, nint(sum(sums)), all(ranks == [(i, i = 0, size(ranks) - 1)])
  call axpy(y, x(size(x):1:-1), 3.)
  call axpy(y(:4), x(:4) + 1, 10.)
  print *, nint(sum(y)), nint(y([1, 2, 2500, 5000]))
end

extrinsic (hpf_local) subroutine axpy(y, x, factor)
  real, intent(inout) :: y(:)
  real, intent(in) :: x(:), factor
  y = y + factor*x
end
