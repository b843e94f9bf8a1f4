#include <stdio.h>

double total_(int *n, double *x);

int main(void) {
  int n = 3;
  double x[] = {1, 2, 4};
  printf("%.1f\n", total_(&n, x));
}
