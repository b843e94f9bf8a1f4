! WHERE and FORALL, both where one loop nest is enough and where statements see each other's results.
program masked
  implicit none
  type link
    integer, pointer :: to
  end type
  integer :: a(6), b(6), m(3,3), i, j
  integer, target :: cells(3)
  type(link) :: links(3)
  character(4) :: names(3)

  a = [3, 0, -2, 5, 0, 1]
  where (a /= 0)
    b = 30 / a
  elsewhere
    b = -1
  end where
  print *, b
  where (a > 0)
    a = a(6:1:-1)
    b = sum(a)
    where (a == 1)
      b = 7
    elsewhere (a == 3)
      b = b + 1
    end where
  elsewhere (a(6:1:-1) < 0)
    a = 9
  elsewhere
    a = maxval(b)
  end where
  print *, a, b

  a = [(i, i = 1, 6)]
  forall (i = 2:5) a(i) = a(i-1) + a(i+1)
  print *, a
  a = [2, 3, 1, 5, 6, 4]
  forall (i = 1:6) a(a(i)) = i
  print *, a
  forall (i = 1:6, a(7-i) > 2)
    a(i) = 0
    b(i) = a(7-i)
  end forall
  print *, a, b
  m = reshape([(i, i = 1, 9)], [3, 3])
  forall (i = 1:3)
    forall (j = 1:3, j /= i) m(i,j) = m(j,i)
    where (m(:,i) > 4) m(:,i) = m(i,:) * 10
  end forall
  print *, m
  names = ['abcd', 'efgh', 'ijkl']
  forall (i = 1:3) names(i)(1:i) = names(4-i)(2:)
  print *, names
  cells = [10, 20, 30]
  forall (i = 1:3) links(i)%to => cells(i)
  forall (i = 1:3) links(i)%to => links(4-i)%to
  print *, (links(i)%to, i = 1, 3)
end program
