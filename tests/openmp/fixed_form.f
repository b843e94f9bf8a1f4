      PROGRAM FIXED
      IMPLICIT DOUBLE PRECISION (A-H, O-Z)
      PARAMETER (N = 300)
      COMMON /WORK/ W(N), V(N)
      DIMENSION A(N,N)
      SQUARE(X) = X*X + OFFSET
C$    PRINT *, 'This line is a comment, and must stay one.'
      TOTAL = 0
      DO 10 J = 1, N                     !~ reduction(+:total)
      DO 10 I = 1, N
         OFFSET = J
         FIRSTLONGNAME = MOD(I*J, 7)
         SECONDLONGNAME = FIRSTLONGNAME + 1
         THIRDLONGNAME = SQUARE(SECONDLONGNAME)
         IF (I .EQ. J) GO TO 5
         TOTAL = TOTAL + THIRDLONGNAME
    5    A(I,J) = THIRDLONGNAME
   10 CONTINUE
      DO 30 J = 1, N                     !~ lastprivate(w)
         DO 20 I = 1, N
   20    W(I) = A(I,J)
         DO 30 I = 1, N
   30 A(I,J) = W(N+1-I)
      DO 50 J = 1, N                     !~ none
         CALL LOAD(A(1,J))
         DO 40 I = 1, N
   40    A(I,J) = A(I,J) + V(N+1-I)
   50 CONTINUE
      ROUND = 0
   60 DO 70 J = 1, N                     !~ none
      DO 70 I = 1, N
   70 A(I,J) = A(I,J) + I
      ROUND = ROUND + 1
      IF (ROUND .LT. 3) GO TO 60
      DO 80 J = 1, N                     !~ none
      DO 80 I = 1, N
         IF (A(I,J) .LT. 0) GO TO 90
   80 A(I,J) = A(I,J) + J
   90 PRINT *, TOTAL, SUM(A), A(7,9), W(3), V(3)
      END

      SUBROUTINE LOAD(X)
      IMPLICIT DOUBLE PRECISION (A-H, O-Z)
      PARAMETER (N = 300)
      COMMON /WORK/ W(N), V(N)
      DIMENSION X(N)
      DO 10 I = 1, N
   10 V(I) = X(I)
      END
