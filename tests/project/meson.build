project('area', 'fortran')
area = library('area', 'src/area.F90', 'src/grid.f90', 'src/total.f')
executable('main', 'app/main.f90', link_with: area)
