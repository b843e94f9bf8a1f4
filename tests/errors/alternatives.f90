subroutine late(n)
  n = 1
  !$farro alternative(other, n > 1)   !~ error: first executable statement
  n = 2
end subroutine

subroutine no_condition(n)
  !$farro alternative(other)   !~ error: alternative(procedure, condition)
  n = 2
end subroutine

subroutine unknown_target(n)
  !$farro alternative(other, target(avx521))   !~ error: one of x86_64
  n = 2
end subroutine

subroutine itself(n)
  !$farro alternative(itself, n > 1)   !~ error: its own alternative
  n = 2
end subroutine
