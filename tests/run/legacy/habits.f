! flags: -fbackslash -ff2c -finit-integer=7 -finit-derived
C     Extensions of old compilers, and the flags that go with them.
      PARAMETER PI = 3.25, N = 2
      TYPE PAIR
        INTEGER FIRST
        INTEGER :: SECOND = 1
      END TYPE
      TYPE(PAIR) P
      CHARACTER*6 PART, JOIN, S*2
      CHARACTER(2, 4) WIDE
      INTEGER FORM(3)
      COMPLEX TURN
      EXTERNAL HALF, FAR
      POINTER (IFAR, FAR)
      DATA PART(2:3) /'ab'/, FORM /4HXXXX, 4H(I3,, 4H1H!)/
      JOIN(S) = S // PART(2:3)
      PRINT '(3A,F5.2)', PART, JOIN('xyz'), '|', PI * N
      PRINT FORM(2), P%FIRST + P%SECOND
      WIDE = 4_'\u0101\x41'
      PRINT 10, ICHAR(WIDE(1:1)), ICHAR(WIDE(2:2))
   10 FORMAT (I4, '\\', I3)
      CALL WORDS(5HHELLO)
      IFAR = LOC(HALF)
      PRINT '(3F5.1)', FAR(3.0), TURN((1.0, 2.0))
      END

      SUBROUTINE WORDS(TEXT)
      INTEGER TEXT(2)
      PRINT '(2A4,A)', TEXT, '|'
      END

      FUNCTION HALF(X)
      HALF = X / 2
      END

      COMPLEX FUNCTION TURN(Z)
      COMPLEX Z
      TURN = Z * (0.0, 1.0)
      END
