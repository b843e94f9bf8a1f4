! ranks: 2 3 12
! Single elements are read and added to between tiled sweeps. On 12 ranks the cube is cut along two dimensions.
program probes
  implicit none
  integer, parameter :: n = 900, m = 1100
  real(8) :: u(n, m), v(n, m), cube(20, 30, 40), next(20, 30, 40), probe
  integer :: i, j, k, step
  forall (i = 1:n, j = 1:m) u(i, j) = mod(i*j, 17)
  v = u
  probe = 0
  do step = 1, 12
    do j = 2, m - 1
      do i = 2, n - 1
        v(i, j) = (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1))/4
      end do
    end do
    v(5, m/2 + 1) = v(5, m/2 + 1) + step
    probe = probe/2 + v(5, 90*step) + v(6, m/2)
    do j = 2, m - 1
      do i = 2, n - 1
        u(i, j) = (v(i, j - 1) + v(i, j + 1))/2
      end do
    end do
    u(7, 91*step) = u(7, 91*step)*2 - u(8, m - 80*step)
  end do
  print '(3f16.8)', probe, u(5, m/2), u(7, 91*11)
  forall (i = 1:20, j = 1:30, k = 1:40) cube(i, j, k) = mod(i + j*k, 13)
  next = cube
  do step = 1, 4
    next(:, 2:29, 2:39) = (cube(:, :28, :38) + cube(:, 3:, 2:39) + cube(:, 2:29, 3:) + cshift(cube(:, 3:, 3:), 1))/4
    cube = next
  end do
  print '(2f16.8)', sum(cube), cube(3, 15, 20)
end
