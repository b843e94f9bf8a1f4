      PROGRAM COLUMNS                                                   COL00010
      X = 1.0 + 2.0 + 3.0 + 4.0 + 5.0 + 6.0 + 7.0 + 8.0 + 9.0 + 10.0 + 11.0 + 12.0 !~ warning: past column 72
      Y = 1.0 + 2.0 + 3.0 + 4.0 + 5.0 + 6.0 + 7.0 + 8.0 + 9.0 + 10.0 + 1! (a, b)
      Y = X +
     CALLED
      Z = Y +
     CALL SHOW !~ warning: marks a continuation
      B(3) = 1 !~ error: `b` is not declared as an array
      END
