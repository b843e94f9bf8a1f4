program initial_targets
  use targets
  implicit none
  type(view) :: fresh
  call show(fresh)
  call show(view(count=1))
  call show(saved)
  print '(*(f4.1))', xs, real(lbound(xs))
  print '(*(a,:,"|"))', tags
  select type (anything)
  type is (character(*))
    print '(*(a,:,"|"))', anything
  end select
  select type (mass)
  type is (integer)
    print '(i0)', mass
  end select
contains
  subroutine show(v)
    type(view), intent(in) :: v
    print '(*(i0,:,1x))', lbound(v%all), sum(v%all), v%row, v%one, v%bodies%id
    print '(*(a,:,"|"))', v%word, v%list
    select type (b => v%bodies)
    type is (heavy)
      print '(*(i0,:,1x))', b%mass
    end select
  end subroutine
end program
