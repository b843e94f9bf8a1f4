//! Every kind of parallel region, under conditions that starve or confuse a team of threads.

use crate::sandbox::Sandbox;
use anyhow::Result;

tests![regions_give_one_answer, threads_keep_to_their_places];

const WORK: &str = "function work() bind(c)
  integer(8) :: work
  integer, parameter :: n = 160
  real(8), allocatable :: a(:, :), b(:, :)
  integer, allocatable :: order(:)
  real(8) :: s, t
  allocate (a(n, n), b(n, n), source=1d0)
  order = [(1 + mod(i * 7, n), i = 1, n)]
  do k = 1, 3
    do j = 2, n - 1
      b(:, j) = mod(a(:, j - 1) + a(:, j + 1) + j, 64d0)
    end do
    a = b
  end do
  do j = 2, n
    do i = 2, n
      a(i, j) = mod(a(i - 1, j) + 3 * a(i, j - 1), 61d0)
    end do
  end do
  do j = 1, n
    b(:, order(j)) = mod(b(:, order(j)) + a(:, j), 59d0)
  end do
  s = 0; t = 0
  do j = 1, n * n
    s = mod(s * 3 + a(1 + mod(j, n), 1 + mod(j, 7)), 1009d0)
  end do
  do j = 1, n * n
    t = mod(t * 5 + b(1 + mod(j, n), 1 + mod(j, 9)), 1013d0)
  end do
  !$omp parallel do reduction(+:t) schedule(dynamic)
  do j = 1, n
    t = t + a(j, j)
  end do
  work = s + t + sum(matmul(a, b))
end function
";

/// Three threads call `work` at once, and one of them forks now and then.
const HOST: &str = r#"#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
long work(void);
static long answer;
static void *repeat(void *forks) {
  for (int round = 0, status; round < 12; round++) {
    if (work() != answer) abort();
    if (forks && fork() == 0) _exit(work() != answer);
    if (forks && (wait(&status) < 0 || status != 0)) abort();
  }
  return NULL;
}
int main(void) {
  pthread_t others[2];
  answer = work();
  for (int i = 0; i < 2; i++) pthread_create(&others[i], NULL, repeat, NULL);
  repeat(&answer);
  for (int i = 0; i < 2; i++) pthread_join(others[i], NULL);
  printf("%ld\n", answer);
}
"#;

fn regions_give_one_answer(sandbox: &Sandbox) -> Result<()> {
    let eager = "name = 'eager'\nlike = 'x86-64-v3'\n[costs]\nparallel_region = 100.0\n";
    sandbox.write_all(&[("work.f90", WORK), ("host.c", HOST), ("eager.toml", eager)])?;
    sandbox.prints("farro -O0 -frecursive work.f90 host.c; ./a.out > serial", "")?;
    sandbox.prints("farro -fopenmp -march=eager.toml work.f90 host.c", "")?;
    let one_cpu = "taskset -c $(taskset -cp $$ | grep -o '[0-9]*$')";
    // A quota stops all of a process's threads, at any moment, for the rest of each period.
    let throttle =
        "& while test ! -s out && kill -STOP $!; do sleep 0.02; kill -CONT $! || break; sleep 0.003; done; wait $!";
    for run in [
        "OMP_NUM_THREADS=2 ./a.out > out".to_owned(),
        "OMP_NUM_THREADS=48 ./a.out > out".to_owned(),
        format!("OMP_NUM_THREADS=5 {one_cpu} ./a.out > out"),
        format!("OMP_NUM_THREADS=3 ./a.out > out {throttle}"),
        // There is no room for a worker's stack.
        "(ulimit -v 200000; MALLOC_ARENA_MAX=1 OMP_NUM_THREADS=3 ./a.out > out)".to_owned(),
    ] {
        sandbox.prints(&format!("rm -f out; {run}; diff serial out"), "")?;
    }
    Ok(())
}

/// Prints whether each thread may use just the CPU of its place, and whether the program has all its CPUs afterwards.
const PLACES: &str = "use omp_lib
character(200) :: before, wanted
integer :: cpu(1), bound
before = allowed()
bound = 0
!$omp parallel num_threads(3) private(cpu, wanted) reduction(+:bound)
cpu = -1
call omp_get_place_proc_ids(omp_get_place_num(), cpu)
write (wanted, '(i0)') cpu
!$omp critical
if (allowed() == wanted) bound = 1
!$omp end critical
!$omp end parallel
print '(2i2, l2)', omp_get_proc_bind(), bound, allowed() == before
contains
character(200) function allowed()
  open (10, file='/proc/thread-self/status', action='read')
  allowed = ''
  do while (index(allowed, 'Cpus_allowed_list') /= 1)
    read (10, '(a)') allowed
  end do
  allowed = allowed(scan(allowed, '0123456789'):)
  close (10)
end function
end
";

fn threads_keep_to_their_places(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[("places.f90", PLACES)])?;
    sandbox.prints("farro -fopenmp places.f90; ./a.out", " 0 0 T\n")?;
    sandbox.prints("OMP_PLACES=threads OMP_WAIT_POLICY=passive ./a.out", " 1 3 T\n")?;
    sandbox.prints("OMP_PROC_BIND=spread,close OMP_STACKSIZE=1g ./a.out", " 4 3 T\n")?;
    sandbox.shell("OMP_PLACES={0 ./a.out")?.with_status(0)?.saying("ignoring OMP_PLACES")?;
    sandbox.shell("OMP_DISPLAY_ENV=true OMP_SCHEDULE=guided,3 ./a.out")?.saying("OMP_SCHEDULE = 'GUIDED,3'")?;
    Ok(())
}
