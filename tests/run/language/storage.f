C     COMMON, EQUIVALENCE, DATA, ENTRY and statement functions.
      BLOCK DATA START
      INTEGER K(6)
      DOUBLE PRECISION D
      COMMON /SHARED/ K, D
      DATA (K(I), I = 1, 5, 2) /3*7/, K(2) /-1/, D /2.5D0/
      END

      PROGRAM STORE
      IMPLICIT CHARACTER*4 (C)
      PARAMETER (N = 3)
      INTEGER PAIR(2, N), FLAT(6), TAIL(2), BITS, TEXT
      DOUBLE PRECISION D
      CHARACTER*8 LINE
      COMMON /SHARED/ PAIR, D
      EQUIVALENCE (PAIR, FLAT), (FLAT(5), TAIL), (ONE, BITS)
      EQUIVALENCE (LINE, CHEAD), (LINE(5:), CEND)
      DATA ONE /1.0/, CHEAD /'head'/, CEND /'tail'/, TEXT /4Hword/
      SQUARE(X) = X * X
      SUMSQ(X, Y) = SQUARE(X) + SQUARE(Y)
      CSHORT(LINE) = LINE
      PRINT '(8I3,F4.1)', FLAT, TAIL, D
      PRINT '(Z8,1X,A,1X,A4,1X,A)', BITS, LINE, TEXT, CSHORT('abcdefg')
      PRINT '(F6.1)', SUMSQ(3.0, SQUARE(2.0))
      CALL RESET(10)
      CALL STEP(*10)
      PRINT *, 'not reached'
   10 ASSIGN 20 TO LABEL
      PRINT LABEL, NEXT()
   20 FORMAT (' next is', I3)
      END

      SUBROUTINE RESET(FIRST)
      INTEGER FIRST
      COMMON NOW
      NOW = FIRST
      RETURN
      ENTRY STEP(*)
      NOW = NOW + 1
      RETURN 1
      END

      FUNCTION NEXT()
      COMMON NOW
      NEXT = NOW + 1
      END
