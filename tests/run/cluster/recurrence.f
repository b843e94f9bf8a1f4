! ranks: 1 2 3 5 8
C     Recurrences along the distributed dimension, and control flow
C     that depends on elements held by other ranks.
      PROGRAM RECUR
      IMPLICIT NONE
      INTEGER N
      PARAMETER (N = 23)
      INTEGER A(N), B(N), I, K
CHPF$ DISTRIBUTE A(BLOCK)
CHPF$ DISTRIBUTE
CHPF$&  B(CYCLIC)
      A(1) = 5
      DO 10 I = 2, N
         A(I) = MOD(7*A(I-1) + I, 101)
   10 CONTINUE
      B(N) = 1
      DO 20 I = N - 1, 1, -1
         B(I) = MOD(B(I+1) + A(I), 89)
   20 CONTINUE
      WRITE (*,100) A
      WRITE (*,100) B
      DO I = 2, N
         IF (A(I) .GT. 80 .AND. B(N+1-I) .LT. A(I-1)) EXIT
      END DO
      WRITE (*,100) I
      K = 0
   30 IF (A(N) .GT. B(2)) THEN
         A(N) = A(N) - A(1)
         K = K + 1
         GO TO 30
      ELSE IF (K .LT. 3) THEN
         A(N) = A(N) + B(N-1) + 20
         GO TO 30
      END IF
      WRITE (*,100) K, A(N)
  100 FORMAT (12I5)
      END
