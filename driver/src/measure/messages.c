// Prints the seconds that ranks 0 and 1 take to swap a short message, and for each further byte of a long one.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { SHORT = 8, LONG = 1 << 20 };
static char sent[LONG], received[LONG];

static void exchange(int rank, int bytes) {
    MPI_Sendrecv(sent, bytes, MPI_BYTE, 1 - rank, 0, received, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

// The best of many short runs.
static double swap(int rank, int bytes, int steps) {
    double best = 1e9;
    for (int run = 0; run < 20; run++) {
        // Real messages carry new data, which the other rank's cache cannot hold yet.
        memset(sent, run, bytes);
        exchange(rank, SHORT);
        double start = MPI_Wtime();
        for (int step = 0; step < steps; step++) exchange(rank, bytes);
        double seconds = (MPI_Wtime() - start) / steps;
        best = seconds < best ? seconds : best;
    }
    return best;
}

int main(int count, char **arguments) {
    int rank, ranks;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > 1 && rank < 2) {
        double message = swap(rank, SHORT, 20), block = swap(rank, LONG, 1);
        if (rank == 0) printf("message %g\nmessage_byte %g\n", message, (block > message ? block - message : 0) / LONG);
    }
    return MPI_Finalize();
}
