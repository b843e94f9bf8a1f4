/* Runs a region before a fork, in the child, and after it. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

void farro_team_run(void (*task)(void *, long), void *context, long pieces);
long farro_team_size(void);

static void add(void *sum, long piece) { __atomic_fetch_add((long *)sum, piece, __ATOMIC_RELAXED); }

static void region(const char *who) {
  long sum = 0;
  farro_team_run(add, &sum, 100);
  printf("%s %ld of %ld\n", who, sum, farro_team_size());
  fflush(stdout);
}

int main(void) {
  region("parent");
  if (fork() == 0) {
    region("child");
    return 0;
  }
  wait(NULL);
  region("parent");
}
