! Grids in COMMON whose loops use only some components. The first may be stored as planes; the layout of each other shows.
! flags: -ffree-line-length-none
module sizes
  implicit none
  integer, parameter :: nx = 37, ny = 23, nz = 19
  integer :: n
end module

#define GRIDS real(8) :: free(5,nx,ny,nz), flat(5,nx,ny,nz), lent(5,nx,ny,nz), twice(5,nx,ny,nz), given(5,nx,ny,nz); \
  common /a/ free; common /b/ flat; common /c/ lent; common /d/ twice; common /e/ given
#define EACH(do_it) do_it(free); do_it(flat); do_it(lent); do_it(twice); do_it(given)

block data
  use sizes
  GRIDS
  data given(2,1,1,1) /7/
end block data

subroutine fill
  use sizes
  GRIDS
  integer :: m, i, j, k
#define FILL(q) do m = 1, 5; do k = 1, nz; do j = 1, ny; do i = 1, n; \
  q(m,i,j,k) = q(m,i,j,k) + mod(i + 3 * j + 5 * k + 7 * m, 11); end do; end do; end do; end do
  EACH(FILL)
end subroutine

subroutine sweep
  use sizes
  GRIDS
  integer :: i, j, k
#define SWEEP(q) do k = 1, nz; do j = 2, ny; do i = 1, n; \
  q(2,i,j,k) = modulo(q(2,i,j-1,k) + q(4,i,j,k), 97d0); q(5,i,j,k) = q(5,i,j,k) + q(2,i,j,k); end do; end do; end do
  EACH(SWEEP)
end subroutine

! As old code does, each loop here runs on past the end of a dimension.
subroutine run_on
  use sizes
  GRIDS
  integer :: i
  do i = 1, n * ny
    free(3,i,1,2) = free(3,i,1,2) + i
  end do
  do i = 1, n
    flat(i,1,1,1) = i
  end do
end subroutine

subroutine other_shape
  use sizes
  real(8) :: twice(5*nx,ny*nz)
  common /d/ twice
  twice(n,7) = 1000
end subroutine

program planes
  use sizes
  GRIDS
  integer :: step, m, i, j, k
  real(8) :: total

  n = nx - command_argument_count()
  call fill
  do step = 1, 3
    call sweep
  end do
  call run_on
  call other_shape
  print '(10f5.0)', lent(:,3:4,ny,2)
#define SHOW(q) total = 0; do k = 1, nz; do j = 1, ny; do i = 1, n; do m = 1, 5; \
  total = total + q(m,i,j,k) * (1 + mod(m + 2 * i + 3 * j + k, 13)); end do; end do; end do; end do; print '(f0.1)', total
  EACH(SHOW)
end program
