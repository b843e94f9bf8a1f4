// Prints the seconds that ranks 0 and 1 take to swap a short message, and for each further byte of a long one.
#include <mpi.h>
#include <stdio.h>

enum { SHORT = 8, LONG = 1 << 20 };
static char sent[LONG], received[LONG];

// The best of many short runs.
static double swap(int rank, int bytes, int steps) {
    double best = 1e9;
    for (int run = 0; run < 20; run++) {
        double start = MPI_Wtime();
        for (int step = 0; step < steps; step++)
            MPI_Sendrecv(sent, bytes, MPI_BYTE, 1 - rank, 0, received, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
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
        double message = swap(rank, SHORT, 20), block = swap(rank, LONG, 2);
        if (rank == 0) printf("message %g\nmessage_byte %g\n", message, (block > message ? block - message : 0) / LONG);
    }
    return MPI_Finalize();
}
