! Prices a barrier option and an Asian option along simulated paths, and bins the final prices.
module generator
  implicit none
  integer, parameter :: dp = kind(1.0d0), i8 = selected_int_kind(18)
contains
  subroutine draw(state, u)
    integer(i8), intent(inout) :: state
    real(dp), intent(out) :: u
    state = ieor(state, ishft(state, 13))
    state = ieor(state, ishft(state, -7))
    state = ieor(state, ishft(state, 17))
    u = (real(ishft(state, -12), dp) + 0.5_dp) * 2.0_dp**(-52)
  end subroutine draw

  real(dp) function normal(state)
    integer(i8), intent(inout) :: state
    real(dp) :: a, b
    call draw(state, a)
    call draw(state, b)
    normal = sqrt(-2.0_dp * log(a)) * cos(6.283185307179586_dp * b)
  end function normal
end module generator

program option
  use generator
  implicit none
  integer :: npaths, ndates, nrounds, round, path, date, bin, knocked
  integer, allocatable :: histogram(:)
  integer(i8) :: state
  real(dp) :: price, mean, vol, barrier, asian, dt
  logical :: alive

  read (*,*) npaths, ndates, nrounds
  allocate (histogram(0:39))
  histogram = 0
  barrier = 0.0_dp
  asian = 0.0_dp
  knocked = 0
  dt = 1.0_dp / ndates
  do round = 1, nrounds
    vol = 0.2_dp + 0.01_dp * mod(knocked, 5)
    !$omp parallel do private(state, price, mean, date, alive, bin) reduction(+:barrier, asian, knocked, histogram)
    do path = 1, npaths
      state = 88172645463325252_i8 + 2654435761_i8 * path + 40503_i8 * round
      price = 100.0_dp
      mean = 0.0_dp
      alive = .true.
      do date = 1, ndates
        price = price * exp((0.03_dp - 0.5_dp * vol**2) * dt + vol * sqrt(dt) * normal(state))
        mean = mean + price * dt
        if (price < 80.0_dp) alive = .false.
      end do
      if (alive) then
        barrier = barrier + max(price - 100.0_dp, 0.0_dp)
      else
        knocked = knocked + 1
      end if
      asian = asian + max(mean - 100.0_dp, 0.0_dp)
      bin = min(39, int(price / 5.0_dp))
      histogram(bin) = histogram(bin) + 1
    end do
  end do
  write (*,'(2es22.14,2i12)') barrier, asian, knocked, sum(histogram * (/ (bin, bin = 0, 39) /))
end program option
