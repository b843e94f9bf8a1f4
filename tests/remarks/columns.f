C     COLUMN PHYSICS THROUGH COMMON, AND A SWEEP THAT GOES PLANE BY PLANE.
      PROGRAM COLUMN
      PARAMETER (MX=64, MK=40)
      INTEGER T, TC
      COMMON /FLD/ T(MX,MX,MK), NX, NK, IDBG
      COMMON /COL/ TC(MK), KTOP
      COMMON /STAT/ NCALL, NHIST(20)
      DIMENSION IW(MX,MX)
      CHARACTER*20 SIZES
      DATA SIZES /'60 36 0'/
      READ (SIZES,*) NX, NK, IDBG
      IW = 0
      DO K = 1, MK
        TC(K) = K
        DO J = 1, NX
          DO I = 1, NX
            T(I,J,K) = MOD(I*J+K*K,17)
          END DO
        END DO
      END DO
      DO J = 1, NX   !~ threaded: private tc
        DO I = 1, NX
          CALL ADJUST(I, J)
        END DO
      END DO
      PRINT *, SUM(T), SUM(TC), KTOP, NCALL, NHIST(3)
C     HERE A COLUMN MAY WRITE BEYOND THE PART THAT THE NEXT ONE FILLS.
      DO J = 1, NX
        DO I = 1, NX
          TC(1:NK) = T(I,J,1:NK)
          TC(MK-MOD(T(I,J,1),9)) = I
          T(I,J,1) = TC(MK-MOD(T(I,J,2),9))
        END DO
      END DO
      PRINT *, SUM(T), SUM(TC)
      DO K = NK-1, 1, -1   !~ threaded: wavefront
        DO J = 1, NX-1
          DO I = 1, NX
            IW(I,J) = MOD(3*T(I,J,K+1) + I, 19)
          END DO
        END DO
        DO J = NX-1, 1, -1
          DO I = 2, NX
            T(I,J,K) = MOD(T(I-1,J,K) + T(I,J+1,K) + IW(I,J), 23)
          END DO
        END DO
      END DO
      PRINT *, SUM(T), IW(5,5)
      DO K = NK-1, 1, -1   !~ not threaded
        DO J = 1, NX-1
          DO I = 1, NX
            IW(I,J+1) = MOD(3*T(I,J,K+1) + I, 19)
          END DO
        END DO
        DO J = NX-1, 1, -1
          DO I = 2, NX
            T(I,J,K) = MOD(T(I,J+1,K) + IW(I,J) + IW(I,NX-J), 23)
          END DO
        END DO
      END DO
      PRINT *, SUM(T)
      END

      SUBROUTINE ADJUST(I, J)
      PARAMETER (MX=64, MK=40)
      INTEGER T, TC
      COMMON /FLD/ T(MX,MX,MK), NX, NK, IDBG
      COMMON /COL/ TC(MK), KTOP
      COMMON /STAT/ NCALL, NHIST(20)
      LOGICAL FIRST
      SAVE FIRST, ISCALE
      DATA FIRST /.TRUE./
      IF (FIRST) THEN
        ISCALE = NK/9
        FIRST = .FALSE.
      END IF
      NCALL = NCALL + 1
      DO 10 K = 1, NK
   10 TC(K) = ISCALE*T(I,J,K)
      DO 20 K = 3, MK-1
        IF (TC(K) .GT. 2*TC(K-1) + 50) GO TO 30
   20 CONTINUE
   30 KTOP = K
      IF (IDBG .GT. 0) WRITE (6,*) I, J, KTOP
      DO 40 K = 1, KTOP
   40 T(I,J,K) = TC(KTOP+1-K)
      NHIST(MIN(KTOP,20)) = NHIST(MIN(KTOP,20)) + 1
      END
