VPATH = src app

main: main.o area.o grid.o total.o
	$(LINK.f) $^ -o $@

%.o: %.f90
	$(COMPILE.f) $<

%.o: %.F90
	$(COMPILE.F) $<

main.o: area.o
area.o: grid.o
