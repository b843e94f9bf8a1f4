# A toolchain file: cmake -B out --toolchain cmake/farro.cmake

set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_Fortran_COMPILER)
find_program(CMAKE_Fortran_COMPILER farro HINTS "${CMAKE_CURRENT_LIST_DIR}/../bin" REQUIRED)

# CMake takes farro for gfortran, whose default is -O0.
set(CMAKE_Fortran_FLAGS_DEBUG_INIT "-O0")

# Targets that C or C++ links name the runtime library in farro's cache. This puts it back if it has been deleted.
execute_process(COMMAND "${CMAKE_Fortran_COMPILER}" --print-runtime OUTPUT_QUIET)
