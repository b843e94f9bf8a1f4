C     Fixed form at its oldest: scattered blanks, Hollerith text, shared loop ends and tab lines.
      PRO GRAM OLD
      IMPLICIT REAL*8 (D,H)
      INTEGER WORD(2), IF(3)
      CHARACTER*5, TEXT*70
      REAL*8 HALF
      DATA WORD /4HAB!;, 4H'CD /, IF /3*7/                              00000010
      DO 10 I = 1.5
      N = 0
      DO 10 I = 1, 3
      DO 10, J = 1, I
   10 N = N + IF(J)
      HALF = 1 2 . 0 D 0 / - 4 * 2
      TEXT = 'A
     $B'
	K = 1
	1 + 2; L = 4
      IF (N .GT. 1) GO TO 2 0
      STOP 1
  2 0 WRITE (*, 30) N, DO10I, HALF, INDEX(TEXT, 'B'), K + L, WORD
   30 FORMAT (5H N = , I3, 1X2H(', 2F6.1, 2I3, 1H , 2A4)
      E N D
