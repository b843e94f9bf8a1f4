! flags: --cluster
module shared
  real :: table(8)
end module
subroutine distributions(n, d, e, assumed)
  use shared
  implicit none
  integer :: n, local
  real :: a(10), b(10, 10), c(10), d(n), e(n), f(10), g(10), h(10), k(10), m(10), q(10), r(10), assumed(*), twin(10), kept(4)
  real :: s1(4), s2(4), s3(4), s4(4), s5(4)
  equivalence (twin, local)
!HPF$ PROCESSORS p(2), grid(2, 2)
!HPF$ PROCESSORS none(0)   !~ error: at least one processor
!HPF$ TEMPLATE open(:)   !~ error: needs explicit bounds
!HPF$ TEMPLATE a(3)   !~ error: already declared
!HPF$ DISTRIBUTE missing(BLOCK)   !~ error: cannot find `missing`
!HPF$ DISTRIBUTE b(BLOCK)   !~ error: has rank 2, but the number of formats is 1
!HPF$ DISTRIBUTE c(BLOCK) ONTO grid   !~ error: formats other than `*` is 1
!HPF$ DISTRIBUTE c(CYCLIC)   !~ error: already aligned or distributed
!HPF$ DISTRIBUTE f(BLOCK(4)) ONTO p   !~ error: does not cover
!HPF$ DISTRIBUTE g(CYCLIC(0))   !~ error: must be positive
!HPF$ DISTRIBUTE h(BLOCK) ONTO f   !~ error: not declared by PROCESSORS
!HPF$ DISTRIBUTE k *(BLOCK)   !~ error: not a dummy argument
!HPF$ DISTRIBUTE m(GEN_BLOCK((/3, 3, 4/))) ONTO p   !~ error: one size for each processor
!HPF$ DISTRIBUTE q(INDIRECT((/1, 2/)))   !~ error: one processor for each element
!HPF$ DISTRIBUTE r(BLOCK(1.5))   !~ error: expected a scalar INTEGER
!HPF$ DISTRIBUTE table(BLOCK)   !~ error: declared in another scope
!HPF$ DISTRIBUTE assumed(BLOCK)   !~ error: has assumed size
!HPF$ DISTRIBUTE twin(BLOCK)   !~ error: EQUIVALENCE
!HPF$ SEQUENCE kept
!HPF$ DISTRIBUTE kept(BLOCK)   !~ error: named by SEQUENCE
!HPF$ SEQUENCE /nowhere/   !~ error: no COMMON block
!HPF$ DISTRIBUTE p(BLOCK)   !~ error: arrangement of processors
!HPF$ INHERIT s1   !~ error: not a dummy argument
!HPF$ SHADOW s2(1, 1)   !~ error: the number of widths is 2
!HPF$ SHADOW s3(-1:1)   !~ error: cannot be negative
!HPF$ DYNAMIC, RANGE (BLOCK), DISTRIBUTE (CYCLIC) :: s4   !~ error: does not allow
!HPF$ DISTRIBUTE d *(CYCLIC(n)) ONTO *
!HPF$ DISTRIBUTE * ONTO * :: e
  a(1) = p(1)   !~ error: only HPF directives can name
end subroutine
subroutine alignments(d)
  integer :: late
  real :: t(10, 10), a(10), b(10), c(11), d(10), e(10), f(10), g(10), h(10), k(10), m(10), x(10), y(10), z(10), w(10)
  real, allocatable :: later(:)
!HPF$ ALIGN a(i) WITH t(i)   !~ error: the number of subscripts is 1
!HPF$ ALIGN b(i) WITH t(i + 1, 1)   !~ error: position 11 of `t`, outside 1:10
!HPF$ ALIGN c(:) WITH t(:, *)   !~ error: has 11 elements, but the target has 10
!HPF$ ALIGN e(i) WITH t(i, i)   !~ error: only one subscript
!HPF$ ALIGN f(i) WITH t(i*i, 1)   !~ error: of the form
!HPF$ ALIGN g(:) WITH t(:, :)   !~ error: each `:` needs a triplet
!HPF$ ALIGN h(i, j) WITH t(i, j)   !~ error: the number of align sources is 2
!HPF$ ALIGN k(i) WITH t(i, late)   !~ error: local variable `late`
!HPF$ ALIGN m(i) WITH later(i)   !~ error: exists before
!HPF$ ALIGN x(i) WITH y(i)   !~ error: aligned with itself
!HPF$ ALIGN y(i) WITH x(11 - i)
!HPF$ ALIGN w(i) WITH *z(i)   !~ error: not a dummy argument
!HPF$ INHERIT d
!HPF$ ALIGN d(i) WITH z(i)   !~ error: both ALIGN and INHERIT
end subroutine
subroutine actions
  use hpf_library
  real :: a(10), b(10), c(10), s
!HPF$ DYNAMIC b, c
!HPF$ DISTRIBUTE (BLOCK) :: a, b
!HPF$ ALIGN c(i) WITH b(i)
!HPF$ REDISTRIBUTE a(CYCLIC)   !~ error: not DYNAMIC
!HPF$ REDISTRIBUTE c(CYCLIC)   !~ error: is aligned
!HPF$ REALIGN b(i) WITH a(i)   !~ error: is distributed
!HPF$ REDISTRIBUTE b *(CYCLIC)   !~ error: cannot have a `*`
!HPF$ INDEPENDENT, NEW(s), REDUCTION(s)   !~ error: both NEW and
  do i = 1, 10
!HPF$ ON HOME(a(i, 1))   !~ error: subscript
    s = s + a(i)
  end do
!HPF$ INDEPENDENT, NEW(s)   !~ error: a FORALL can have no
  forall (i = 1:10) a(i) = 0
  a = sum_prefix(a, dim=2)   !~ error: DIM must be between 1 and 1
  a = sum_scatter(a, b, [1, 2], [3, 4])   !~ error: the number of indices is 2
  i = number_of_processors(2)   !~ error: DIM must be 1
end subroutine
