C     DRIVEN CAVITY IN VORTICITY AND STREAM FUNCTION, WITH RED-BLACK
C     RELAXATION AND ARRAYS CARVED FROM ONE WORK VECTOR.
      PROGRAM CAVITY
      IMPLICIT REAL*8 (A-H,O-Z)
      PARAMETER (MAXW=3000000)
      COMMON // W(MAXW)
      COMMON /CTL/ DT, VISC, OMEGA, RES
      READ (*,*) NX, NY, NSTEP
      N = NX*NY
      IF (3*N .GT. MAXW) STOP 1
      DT = 0.1D0
      VISC = 0.5D0
      OMEGA = 1.3D0
      DO 10 I = 1, N
         W(I) = 1.0D-3*MOD(I,17)
         W(N+I) = 1.0D-3*MOD(I,13)
   10 W(2*N+I) = 0.0D0
      TOTAL = 0.0D0
      DO 30 ISTEP = 1, NSTEP
         DO 20 IT = 1, 3
   20    CALL RELAX(NX, NY, W(1), W(N+1))
         CALL WALLS(NX, NY, W(1), W(N+1))
         CALL ADVECT(NX, NY, W(1), W(N+1), W(2*N+1))
         TOTAL = TOTAL + RES
   30 CONTINUE
      S = 0.0D0
      DO 40 I = 1, 2*N
   40 S = S + ABS(W(I))*(1+MOD(I,31))
      WRITE (*,'(2ES22.14)') S, TOTAL
      END
      SUBROUTINE RELAX(NX, NY, PSI, VOR)
      IMPLICIT REAL*8 (A-H,O-Z)
      DIMENSION PSI(NX,NY), VOR(NX,*)
      COMMON /CTL/ DT, VISC, OMEGA, RES
      DO 20 IC = 0, 1
!$omp parallel do private(I)
      DO 10 J = 2, NY-1
      DO 10 I = 2+MOD(J+IC,2), NX-1, 2
         PSI(I,J) = PSI(I,J) + OMEGA*(0.25D0*(PSI(I-1,J)+PSI(I+1,J)
     &      +PSI(I,J-1)+PSI(I,J+1)+0.01D0*VOR(I,J)) - PSI(I,J))
   10 CONTINUE
   20 CONTINUE
      END
      SUBROUTINE WALLS(NX, NY, PSI, VOR)
      IMPLICIT REAL*8 (A-H,O-Z)
      DIMENSION PSI(NX,NY), VOR(NX,NY)
      DO 10 I = 1, NX
         VOR(I,1) = -2.0D0*PSI(I,2)
   10 VOR(I,NY) = -2.0D0*PSI(I,NY-1) - 0.2D0
      DO 20 J = 1, NY
         VOR(1,J) = -2.0D0*PSI(2,J)
   20 VOR(NX,J) = -2.0D0*PSI(NX-1,J)
      END
      SUBROUTINE ADVECT(NX, NY, PSI, VOR, TMP)
      IMPLICIT REAL*8 (A-H,O-Z)
      DIMENSION PSI(NX,NY), VOR(NX,NY), TMP(NX,NY)
      COMMON /CTL/ DT, VISC, OMEGA, RES
!$omp parallel do private(I,U,V,DX,DY)
      DO 50 J = 2, NY-1
      DO 50 I = 2, NX-1
         U = 0.5D0*(PSI(I,J+1)-PSI(I,J-1))
         V = 0.5D0*(PSI(I-1,J)-PSI(I+1,J))
         IF (U) 10, 20, 20
   10    DX = VOR(I+1,J) - VOR(I,J)
         GO TO 30
   20    DX = VOR(I,J) - VOR(I-1,J)
   30    DY = VOR(I,J) - VOR(I,J-1)
         IF (V .LT. 0.0D0) DY = VOR(I,J+1) - VOR(I,J)
         TMP(I,J) = DT*(VISC*(VOR(I-1,J)+VOR(I+1,J)+VOR(I,J-1)
     &      +VOR(I,J+1)-4.0D0*VOR(I,J)) - U*DX - V*DY)
   50 CONTINUE
      R = 0.0D0
!$omp parallel do private(I) reduction(max:R)
      DO 60 J = 2, NY-1
      DO 60 I = 2, NX-1
         VOR(I,J) = VOR(I,J) + TMP(I,J)
         R = DMAX1(R, DABS(TMP(I,J)))
   60 CONTINUE
      RES = R
      END
