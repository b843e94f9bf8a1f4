C     ENTRY, ALTERNATE RETURNS, ASSIGNED AND COMPUTED GOTO, STATEMENT
C     FUNCTIONS, SEQUENCE ASSOCIATION, COMMON AND EQUIVALENCE.
      PROGRAM OLD
      REAL A(2,3), SUMSQ
      INTEGER IA(2), HALF
      CHARACTER*6 NAME, PAD
      CHARACTER*2 PAIRS(3)
      COMMON /TOTALS/ N, X
      EQUIVALENCE (IA(1), N), (NAME, PAIRS)
      SUMSQ(U, V) = U*U + V*V
      CALL START(3)
      CALL STEP(A(1,2), 4)
      PRINT *, IA(1), A(1,2), A(2,3), SUMSQ(3.0, SUMSQ(2.0, 0.0))
      DO 40 I = -1, 1
        CALL PICK(I, *10, *20)
        PRINT *, 'NEITHER'
        GO TO 40
   10   PRINT *, 'FIRST'
        GO TO 40
   20   PRINT *, 'SECOND'
   40 CONTINUE
      ASSIGN 60 TO LABEL
      GO TO LABEL
   50 PRINT *, 'SKIPPED'
   60 GO TO (50, 70), I
   70 NAME = PAD('ABC')
      PRINT *, PAIRS(2), TWICE(2.5), HALF(9)
      DO 80 R = 1.0, 2.0, 0.5
   80 PRINT *, R
      END
      SUBROUTINE START(K)
      REAL V(M)
      COMMON /TOTALS/ N, X
      N = K
      RETURN
      ENTRY STEP(V, M)
      DO 10 I = 1, M
   10 V(I) = N * I
      N = N + 1
      END
      SUBROUTINE PICK(I, *, *)
      IF (I) 10, 20, 30
   10 RETURN 1
   20 RETURN 2
   30 END
      CHARACTER*(*) FUNCTION PAD(S)
      CHARACTER*(*) S
      PAD = S // '......'
      END
      FUNCTION TWICE(X)
      INTEGER HALF
      TWICE = 2 * X
      RETURN
      ENTRY HALF(J)
      HALF = J / 2
      END
