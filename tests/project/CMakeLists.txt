cmake_minimum_required(VERSION 3.16)
project(area Fortran C)

add_library(area src/area.F90 src/grid.f90 src/total.f)
add_executable(main app/main.f90)
target_link_libraries(main area)

add_executable(from_c app/from_c.c)
target_link_libraries(from_c area)
set_target_properties(from_c PROPERTIES LINKER_LANGUAGE C)
