! Sweeps that are jammed, or tiled across time steps, each beside a twin that must not be.
program sweeps
  implicit none
  integer, allocatable :: a(:,:), b(:,:), u(:,:,:)
  integer :: n, i, j, k, step, total, last

  n = 901 + command_argument_count()
  allocate (a(0:n+1,0:n+1), b(0:n+1,0:n+1), u(0:n/20,0:n/20,0:n/20))
  call reset

  do j = 1, n   !~ unrolled: in step
    do i = 1, n
      a(i,j) = iand(3 * a(i-1,j) + a(i,j-1), 1023) / 3
      total = total + a(i,j)
    end do
  end do
  call show('recurrence')
  do j = 1, 41   !~ unrolled: in step
    do i = 1, 37
      a(i,j) = iand(5 * a(i-1,j) + a(i+1,j-1), 1023) / 3
    end do
  end do
  call show('leaning')
  do k = 1, n / 20
    do j = 1, n / 20   !~ unrolled: in step
      do i = 1, n / 20
        u(i,j,k) = iand(7 * u(i-1,j,k) + u(i,j-1,k) + u(i,j,k-1), 1023) / 3
      end do
    end do
  end do
  call show('three dimensions')
  do j = 1, n   !~ vectorized: behind
    do i = 1, n
      last = int(sqrt(real(9 * a(i-1,j) + 7 * a(i,j-1) + a(i+1,j), 8)))
      if (last > a(i,j)) last = int(900 / real(1 + last - a(i,j), 8))
      a(i,j) = last
      total = total + last
    end do
  end do
  call show('diagonals')
  do j = 1, n   !~ not unrolled
    do i = 1, n
      a(i,j) = iand(3 * a(i-1,j) + a(n+1-i,j-1), 1023) / 3
    end do
  end do
  call show('mirrored')
  last = 1
  do j = 1, n   !~ not unrolled
    do i = 1, n
      last = iand(3 * last + a(i,j), 1023) / 3
      a(i,j) = last
    end do
  end do
  call show('carried across rows')

  do step = 1, 9
    do j = 1, n   !~ tiled, threaded
      do i = 1, n
        b(i,j) = iand(a(i-1,j) + a(i+1,j) + 2 * a(i,j-1) + a(i,j+1), 1023)
      end do
    end do
    b(:,0) = b(:,n)
    b(n+1,:) = b(1,:)
    do j = 1, n   !~ tiled, threaded
      do i = 1, n
        a(i,j) = ieor(b(i+1,j), b(i,j-1))
        total = total + iand(a(i,j), 1)
      end do
    end do
    a(step,97*step) = iand(total, 255)
    if (step == 7) exit
  end do
  call show('time steps')
  do step = 1, 3
    do j = 1, n   !~ not tiled
      do i = 1, n
        b(i,j) = iand(b(i,j) + b(i,0) + step, 1023)
      end do
    end do
    b(:,0) = b(:,n)
  end do
  call show('fixed row')
contains
  subroutine reset
    integer :: at
    a = reshape([(mod(7 * at, 31), at = 1, size(a))], shape(a))
    b = 3
    u = reshape([(mod(5 * at, 23), at = 1, size(u))], shape(u))
    total = 0
  end subroutine

  subroutine show(name)
    character(*), intent(in) :: name
    print '(a,4(1x,i0))', name, digest(pack(a, .true.)), digest(pack(b, .true.)), digest(pack(u, .true.)), total
    call reset
  end subroutine

  integer(8) function digest(values)
    integer, intent(in) :: values(:)
    integer :: at
    digest = sum([(int(values(at), 8) * (1 + mod(at, 97)), at = 1, size(values))])
  end function
end program
