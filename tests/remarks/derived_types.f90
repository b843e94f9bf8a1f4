! What different elements own, and what each iteration allocates, is apart. Pointer components may be shared.
module patches
  implicit none
  type :: patch
    integer :: n
    integer, allocatable :: u(:, :)
    integer, pointer :: tally(:)
  contains
    procedure :: smooth
  end type
contains
  subroutine smooth(p)
    class(patch), intent(inout) :: p
    integer :: i, j
    if (.not. allocated(p%u)) error stop 'no patch'
    do j = 1, p%n
      do i = 2, p%n
        p%u(i, j) = mod(p%u(i, j) + p%u(i - 1, j), 101)
      end do
    end do
  end subroutine

  ! The volatile counter keeps it from being inlined.
  subroutine fold(p, last)
    type(patch), intent(inout) :: p
    integer, intent(in) :: last
    integer, volatile :: k
    do k = last, 1, -1
      p%u(1 + mod(p%u(k, k), p%n), k) = k
    end do
  end subroutine

  function swapped(a) result(b)
    integer, intent(in) :: a(:, :)
    integer, allocatable :: b(:, :), row(:)
    integer :: k
    b = a
    do k = 2, size(a, 1)
      row = b(k, :)
      b(k, :) = b(k - 1, :) + 1
      b(k - 1, :) = row
    end do
  end function

  integer function integral(f, n)
    interface
      integer function f(i)
        integer, intent(in) :: i
      end function
    end interface
    integer, intent(in) :: n
    integer :: i
    integral = 0
    do i = 1, n   !~ threaded: sum into
      integral = integral + f(i)
    end do
  end function

  integer function wave(i)
    integer, intent(in) :: i
    wave = mod(i, 7) * mod(i, 11)
  end function
end module

program derived_types
  use patches
  implicit none
  type(patch), allocatable :: ps(:)
  integer, allocatable :: spin(:, :), found(:)
  integer, target :: shared(30)
  integer :: n, m, i, k
  character(8) :: sizes = '400 30'

  read (sizes, *) n, m
  allocate (ps(n), spin(m, m), found(n))
  shared = 1
  do k = 1, n
    ps(k)%n = m
    ps(k)%u = reshape([(mod(i * k, 13), i = 1, m * m)], [m, m])
    ps(k)%tally => shared
  end do

  do k = 1, n   !~ threaded
    call ps(k)%smooth()
  end do
  do k = 1, n   !~ threaded
    call fold(ps(k), m)
  end do
  print *, sum([(sum(ps(k)%u), k = 1, n)])
  do k = 2, n
    ps(k)%u(1, 1) = mod(sum(ps(k - 1)%u), 103)
  end do
  print *, ps(n)%u(1, 1)
  do k = 1, n   !~ threaded: an inspector clears
    ps(k)%tally(:) = mod(ps(k)%tally * 3 + sum(ps(k)%u, 1), 107)
  end do
  print *, sum(shared)

  do k = 1, n   !~ threaded
    found(k) = sum(swapped(ps(k)%u) * ps(k)%u)
  end do
  print *, sum(found)

  do k = 1, n   !~ threaded: private spin
    spin = k
    spin(1 + mod(found(k), m), 2) = 0
    found(k) = spin(3, 1 + mod(found(k), m)) + sum(spin)
  end do
  print *, sum(found)
  do k = 1, n
    spin(:, 2:) = k
    spin(1 + mod(found(k), m), 1) = k
    found(k) = sum(spin)
  end do
  print *, sum(found), integral(wave, n * n)
end program
