! Dispatch, SELECT TYPE, CLASS(*), assumed rank, and the order of finalization.
module shapes
  implicit none
  type, abstract :: shape
    integer :: id = 0
  contains
    procedure(measure), deferred :: area
  end type
  abstract interface
    pure integer function measure(self)
      import
      class(shape), intent(in) :: self
    end function
  end interface
  type, extends(shape) :: square
    integer :: side = 2
  contains
    procedure :: area => square_area
    final :: end_square
  end type
  type, extends(square) :: box
    integer, allocatable :: heights(:)
  contains
    procedure :: area => box_area
    final :: end_box
  end type
contains
  pure integer function square_area(self)
    class(square), intent(in) :: self
    square_area = self%side**2
  end function
  pure integer function box_area(self)
    class(box), intent(in) :: self
    box_area = self%square%area() + sum(self%heights)
  end function
  subroutine end_square(self)
    type(square), intent(inout) :: self
    print *, 'end square', self%id
  end subroutine
  subroutine end_box(self)
    type(box), intent(inout) :: self
    print *, 'end box', self%id
  end subroutine
  subroutine show(x)
    class(*), intent(in) :: x
    select type (x)
    type is (integer); print *, 'integer', x
    type is (character(*)); print *, 'text ', x, len(x)
    type is (square); print *, 'square', x%side
    class is (shape); print *, 'shape', x%area()
    class default; print *, 'other'
    end select
  end subroutine
  subroutine ranked(x)
    integer, intent(in) :: x(..)
    select rank (x)
    rank (0); print *, 'scalar', x
    rank (1); print *, 'vector', x
    rank default; print *, 'rank', rank(x), size(x)
    end select
  end subroutine
end module

program polymorphism
  use shapes
  implicit none
  class(shape), allocatable :: one, other, many(:)
  class(*), allocatable :: anything
  type(box) :: model
  integer :: i

  model%id = 7
  model%heights = [1, 2]
  allocate (one, source=model)
  allocate (other, source=one)
  model%heights = 0
  call show(other)
  call show(model%square)
  deallocate (one)
  allocate (square :: many(3))
  many%id = [1, 2, 3]
  print *, [(many(i)%area() * many(i)%id, i = 1, 3)]
  anything = 'some text'; call show(anything)
  anything = 42; call show(anything)
  call show(1.0)
  associate (last => many(3), twice => 2 * many(1)%id)
    last%id = twice
  end associate
  call ranked(many(3)%id)
  call ranked([4, 5])
  call ranked(reshape([1, 2, 3, 4], [2, 2]))
  block
    type(square) :: local
    local%id = 9
  end block
end program
