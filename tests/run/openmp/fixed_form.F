! flags: -fopenmp
C     Sentinels, continuations and COMMON blocks in fixed form.
      PROGRAM FIXED
      INCLUDE 'omp_lib.h'
      PARAMETER (N = 200000)
      INTEGER MAP(N), WORK(2), OWN(0:2)
      DOUBLE PRECISION A(N), S
      COMMON /STATE/ KOUNT, LEVEL
C$OMP THREADPRIVATE (/STATE/)
#ifdef _OPENMP
C$    PRINT '(L2)',
C$   &  OPENMP_VERSION .GE. 201511
#endif
      DO 10 I = 1, N
   10 MAP(I) = N + 1 - I
      T = 3
      S = 0
C     Nothing here can tell the threads apart, so it stays a loop.
C$OMP PARALLELDO PRIVATE(T, WORK)
*$OMP+  REDUCTION(+:S)
      DO 20 I = 1, N
        T = MOD(I, 4)
        WORK = INT(T)
        A(MAP(I)) = SUM(WORK)
        S = S + T
   20 CONTINUE
      PRINT '(4F10.1)', T, S, A(1), A(2)
      LEVEL = 4
!$OMP PARALLEL NUM_THREADS(3) COPYIN(/STATE/)
      KOUNT = 0
!$OMP DO
      DO 30 I = 1, 10
        IF (I .EQ. 5) GOTO 30
        CALL STEP
   30 CONTINUE
!$OMP ENDDO
      OWN(OMP_GET_THREAD_NUM()) = KOUNT
!$OMP END PARALLEL
      PRINT '(3I4)', OWN
      END

      SUBROUTINE STEP
      COMMON /STATE/ KOUNT, LEVEL
C$OMP THREADPRIVATE (/STATE/)
      KOUNT = KOUNT + LEVEL
      END
