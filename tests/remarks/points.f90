! Lanes over points with many components, and sums over rows of any length. All values are whole numbers.
program points
  implicit none
  type cell
    real(8) :: mass, speed(3), spare(7), energy
  end type
  real(8), allocatable :: f(:,:), g(:,:), blocks(:,:,:), entry(:), x(:), y(:)
  real(4), allocatable :: light(:,:)
  type(cell), allocatable :: cells(:)
  integer, allocatable :: first(:), column(:)
  integer :: n, i, k, q
  real(8) :: s

  n = 203 + command_argument_count()
  allocate (f(9,n), g(9,n), blocks(5,5,n), light(7,n), cells(n), first(n+1), x(n), y(n))
  call fill(f, size(f)); call fill(g, size(g)); call fill(blocks, size(blocks)); call fill(x, n)
  light = real(f(2:8,:))
  cells = [(cell(i, [i, 2, -i], 5, 1), i = 1, n)]

  do i = 1, n   !~ vectorized
    s = sum(f(:,i))
    do q = 1, 9
      g(q,i) = (f(10-q,i) - s) * (f(q,i) + 1) * (s + q) - f(q,i) * f(q,i)
    end do
  end do
  print '(f0.1)', digest(g, size(g))
  do i = 2, n   !~ serial: may touch
    do q = 1, 9
      g(q,i) = modulo(g(10-q,i-1) + f(q,i), 97d0)
    end do
  end do
  print '(f0.1)', digest(g, size(g))
  do i = 1, n
    if (mod(i, 7) == 0) cycle
    blocks(:,2,i) = blocks(:,1,i) * x(i) + blocks(5:1:-1,4,i) * blocks(:,5,i)
    blocks(2:4,3,i) = blocks(1:3,2,i) * blocks(3:5,2,i)
    light(1:5,i) = light(3:7,i) * light(2:6,i) + 1
  end do
  print '(f0.1)', digest(blocks, size(blocks)), digest(real(light, 8), size(light))
  do i = n, 1, -1
    cells(i)%speed = cells(i)%speed * cells(i)%mass + x(i)
    cells(i)%energy = sum(cells(i)%speed**2) * cells(i)%mass
    cells(i)%mass = cells(i)%mass + 1
  end do
  print '(f0.1)', digest(transfer(cells, x), 12 * n)

  first = [(1 + i * (i - 1) / 2, i = 1, n + 1)]
  column = [(1 + mod(7 * k, n), k = 1, first(n+1))]
  entry = mod(column, 13)
  do i = 1, n
    s = i
    do k = first(i), first(i+1) - 1   !~ unrolled: four parts
      s = s - entry(k) * x(column(k))
    end do
    y(i) = s
  end do
  print '(f0.1)', digest(y, n)
  do i = 1, n
    s = 0
    do k = first(i), first(i+1) - 1   !~ not unrolled
      s = s + entry(k) * x(column(k))
      entry(k) = s
    end do
  end do
  print '(f0.1)', digest(entry, size(entry))
contains
  subroutine fill(values, count)
    integer, intent(in) :: count
    real(8), intent(out) :: values(count)
    values = [(mod(5 * k, 23), k = 1, count)]
  end subroutine

  real(8) function digest(values, count)
    integer, intent(in) :: count
    real(8), intent(in) :: values(count)
    digest = sum([(values(k) * (1 + mod(k, 29)), k = 1, count)])
  end function
end program
