! Parallel nests beside wavefronts, leaning strips, and rows of pointers that overlap or do not.
program strips
  implicit none
  integer, allocatable :: u(:,:,:), f(:,:,:)
  integer, pointer :: old(:,:), new(:,:), whole(:,:)
  real, allocatable :: plane(:,:), line(:), shifted(:)
  integer :: n, i, j, k, step, shift

  n = 70 + command_argument_count()
  allocate (u(0:n+1,0:n+1,0:n+1), f(0:n+1,0:n+1,0:n+1), source=1)
  do step = 1, 3
    do k = 1, n   !~ threaded: same strip
      do j = 1, n
        do i = 1, n
          f(i,j,k) = mod(u(i,j+1,k) + u(i,j,k-1) + i + step * j + k, 101)
        end do
      end do
    end do
    do k = n, 1, -1   !~ threaded: wavefront
      do j = n, 1, -1
        do i = n, 1, -1
          u(i,j,k) = mod(f(i,j,k) + u(i+1,j,k) + u(i,j+1,k) + u(i,j,k+1), 103)
        end do
      end do
    end do
    do k = 1, n   !~ threaded: its iterations are independent
      do j = 1, n
        do i = 1, n
          f(i,j,k) = mod(f(i,j-1,k) + u(i,j,k), 107)
        end do
      end do
    end do
    print *, sum(u), sum(f)
  end do

  allocate (plane(0:20*n+1,0:3*n+1), source=1.0)
  do j = 1, 3 * n   !~ threaded, unrolled
    do i = 1, 20 * n
      plane(i,j) = abs(abs(abs(plane(i-1,j) - i) + plane(i+1,j-1) - j) - plane(i-1,j+1) * 2) - plane(i+1,j-1)
    end do
  end do
  print *, sum(int(plane, 8))
  do j = 1, 3 * n   !~ not threaded, not unrolled
    do i = 1, 20 * n
      plane(i,j) = abs(plane(i-1,j) - plane(20*n+1-i,j-1))
    end do
  end do
  print *, sum(int(plane, 8))

  line = pack(plane, .true.)
  shifted = cshift(line, 1) - line   !~ threaded, split
  print *, sum(int(shifted, 8) * [(mod(i, 5), i = 1, size(line))])
  do i = 1, size(line) - 8   !~ vectorized: run forward
    line(i) = line(i + 8) - shifted(i)
  end do
  do i = 1, size(line) - 8   !~ not vectorized
    line(i + 2) = abs(line(i) - shifted(i))
  end do
  print *, sum(int(line, 8))

  allocate (whole(0:2*n+2,0:3*n))
  do shift = 0, 3
    whole = reshape([(mod(i, 17), i = 1, size(whole))], shape(whole))
    old(0:,0:) => whole(:n+1,:n+1)
    if (shift == 0) new(0:,0:) => whole(:n+1,n+2:)
    if (shift == 1) new(0:,0:) => whole(1:n+2,:n+1)
    if (shift == 2) new(0:,0:) => whole(1:n+2,n+1:0:-1)
    if (shift == 3) new(0:,0:) => whole(1:n+2,::2)
    call relax
    print *, sum(whole), sum(whole(::3,::2))
  end do
contains
  subroutine relax
    do j = 1, n
      do i = 1, n   !~ vectorized
        new(i,j) = mod(old(i-1,j) + old(i+1,j) + old(i,j-1) + 2 * old(i,j) + old(i,j+1), 109)
      end do
    end do
  end subroutine
end program
