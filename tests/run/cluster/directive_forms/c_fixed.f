      SUBROUTINE OLD_STYLE
      INTEGER A(8), B(8), K
      COMMON /KEPT/ A, K
*HPF$ DISTRIBUTE
C     BETWEEN
chpf$+A(CYCLIC)
CHPF$	ALIGN B(I) WITH A(9-I)
      K = K + 1
CHPF$ INDEPENDENT
      DO 10 I = 1, 8
   10 B(I) = I*K
      A = A + B
      PRINT 20, A
   20 FORMAT (8I3)
      END
