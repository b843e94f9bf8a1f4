/* Prints the nanoseconds that one parallel region takes: dispatch farro|libgomp|serial STEPS */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void farro_team_run(void (*task)(void *, long), void *context, long pieces);
long farro_team_size(void);

static long steps;

static __attribute__((noinline)) void task(void *context, long piece) {
  unsigned long value = piece;
  for (long step = 0; step < steps; step++) {
    value *= value;
    __asm__ volatile("" : "+r"(value));
  }
}

static void farro(long pieces) { farro_team_run(task, NULL, pieces); }

static void libgomp(long pieces) {
#pragma omp parallel for num_threads(pieces)
  for (long piece = 0; piece < pieces; piece++) task(NULL, piece);
}

static void serial(long pieces) {
  for (long piece = 0; piece < pieces; piece++) task(NULL, piece);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

/* The mean over a quarter of a second. */
static double time_regions(void (*region)(long), long pieces) {
  double start = now();
  long count = 0;
  for (; now() - start < 0.25e9; count += 100)
    for (int repeat = 0; repeat < 100; repeat++) region(pieces);
  return (now() - start) / count;
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  void (*region)(long) = !strcmp(argv[1], "farro") ? farro : !strcmp(argv[1], "libgomp") ? libgomp : serial;
  steps = atol(argv[2]);
  long pieces = farro_team_size();
  time_regions(region, pieces); /* Starts the threads. */
  printf("%f\n", time_regions(region, pieces));
}
