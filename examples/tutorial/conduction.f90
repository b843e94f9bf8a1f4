module conduction
  implicit none
  real(8) :: loss = 0
contains
  subroutine cool(rod, steps)
    real(8), intent(inout) :: rod(:)
    integer, intent(in) :: steps
    integer :: step

    if (rod(1) > 0) call set_loss(rod(1))
    do step = 1, steps
      call relax(rod)
    end do
  end subroutine

  subroutine set_loss(surface)
    real(8), intent(in) :: surface
    loss = 1d-4 * surface
  end subroutine

  subroutine relax(rod)
    real(8), intent(inout) :: rod(:)
    integer :: i

    do i = 2, size(rod) - 1
      rod(i) = (rod(i - 1) + rod(i) + rod(i + 1)) / (3 + loss)
    end do
  end subroutine
end module
