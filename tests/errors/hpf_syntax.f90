! flags: --cluster
program p
  real :: a(10), b(10)
!HPF$ DISTRIBUTE a(BLOK)   !~ error: expected a distribution format
!HPF$ DISTRIBUTE a(GEN_BLOCK)   !~ error: needs an array
!HPF$ DISTRIBUTE a(BLOCK   !~ error: never closed
!HPF$ ALIGN a(i) b(i)   !~ error: `WITH`
!HPF$ SCATTER a   !~ error: expected an HPF directive
!HPF$ INDEPENDENT, OLD(i)   !~ error: `NEW`
end
extrinsic (cobol) subroutine s   !~ error: expected HPF or Fortran
end
