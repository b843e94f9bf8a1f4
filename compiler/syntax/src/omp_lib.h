! The OpenMP library. This text is both fixed and free form.
      integer, parameter :: openmp_version = 201511
      integer, parameter :: omp_lock_kind = 4, omp_nest_lock_kind = 8
      integer, parameter :: omp_sched_kind = 4, omp_proc_bind_kind = 4
      integer, parameter :: omp_integer_kind = 4, omp_logical_kind = 4
      integer(4), parameter :: omp_sched_static = 1
      integer(4), parameter :: omp_sched_dynamic = 2
      integer(4), parameter :: omp_sched_guided = 3
      integer(4), parameter :: omp_sched_auto = 4
      integer(4), parameter :: omp_proc_bind_false = 0
      integer(4), parameter :: omp_proc_bind_true = 1
      integer(4), parameter :: omp_proc_bind_master = 2
      integer(4), parameter :: omp_proc_bind_close = 3
      integer(4), parameter :: omp_proc_bind_spread = 4
      integer, parameter :: omp_lock_hint_kind = 4
      integer, parameter :: omp_sync_hint_kind = 4
      integer(4), parameter :: omp_lock_hint_none = 0
      integer(4), parameter :: omp_lock_hint_uncontended = 1
      integer(4), parameter :: omp_lock_hint_contended = 2
      integer(4), parameter :: omp_lock_hint_nonspeculative = 4
      integer(4), parameter :: omp_lock_hint_speculative = 8
      integer(4), parameter :: omp_sync_hint_none = 0
      integer(4), parameter :: omp_sync_hint_uncontended = 1
      integer(4), parameter :: omp_sync_hint_contended = 2
      integer(4), parameter :: omp_sync_hint_nonspeculative = 4
      integer(4), parameter :: omp_sync_hint_speculative = 8
      integer(4), external :: omp_get_place_num, omp_get_device_num
      integer(4), external :: omp_get_partition_num_places
      integer(4), external :: omp_get_thread_num, omp_get_num_threads
      integer(4), external :: omp_get_max_threads, omp_get_num_procs
      integer(4), external :: omp_get_thread_limit, omp_get_level
      integer(4), external :: omp_get_active_level
      integer(4), external :: omp_get_max_active_levels
      integer(4), external :: omp_get_supported_active_levels
      integer(4), external :: omp_get_default_device, omp_get_team_num
      integer(4), external :: omp_get_num_devices, omp_get_num_teams
      integer(4), external :: omp_get_initial_device, omp_get_proc_bind
      integer(4), external :: omp_get_max_task_priority
      integer(4), external :: omp_get_num_places
      logical(4), external :: omp_in_parallel, omp_get_dynamic
      logical(4), external :: omp_get_nested, omp_get_cancellation
      logical(4), external :: omp_in_final, omp_is_initial_device
      real(8), external :: omp_get_wtime, omp_get_wtick
! Where a dummy is not checked, an argument of kind 8 will do too.
      interface
      subroutine omp_set_num_threads(num_threads)
        integer(4) :: num_threads
!GCC$ ATTRIBUTES NO_ARG_CHECK :: num_threads
      end subroutine
      subroutine omp_set_max_active_levels(max_levels)
        integer(4) :: max_levels
!GCC$ ATTRIBUTES NO_ARG_CHECK :: max_levels
      end subroutine
      subroutine omp_set_default_device(device_num)
        integer(4) :: device_num
!GCC$ ATTRIBUTES NO_ARG_CHECK :: device_num
      end subroutine
      subroutine omp_set_dynamic(dynamic_threads)
        logical(4) :: dynamic_threads
!GCC$ ATTRIBUTES NO_ARG_CHECK :: dynamic_threads
      end subroutine
      subroutine omp_set_nested(nested)
        logical(4) :: nested
!GCC$ ATTRIBUTES NO_ARG_CHECK :: nested
      end subroutine
      subroutine omp_set_schedule(kind, chunk_size)
        integer(4) :: kind
        integer(4) :: chunk_size
!GCC$ ATTRIBUTES NO_ARG_CHECK :: chunk_size
      end subroutine
      subroutine omp_get_schedule(kind, chunk_size)
        integer(4) :: kind
        integer(4) :: chunk_size
      end subroutine
      integer(4) function omp_get_team_size(level)
        integer(4) :: level
!GCC$ ATTRIBUTES NO_ARG_CHECK :: level
      end function
      integer(4) function omp_get_ancestor_thread_num(level)
        integer(4) :: level
!GCC$ ATTRIBUTES NO_ARG_CHECK :: level
      end function
      integer(4) function omp_get_place_num_procs(place_num)
        integer(4) :: place_num
!GCC$ ATTRIBUTES NO_ARG_CHECK :: place_num
      end function
      subroutine omp_get_place_proc_ids(place_num, ids)
        integer(4) :: place_num
!GCC$ ATTRIBUTES NO_ARG_CHECK :: place_num
        integer(4) :: ids(*)
      end subroutine
      subroutine omp_get_partition_place_nums(place_nums)
        integer(4) :: place_nums(*)
      end subroutine
      subroutine omp_init_lock(svar)
        integer(4) :: svar
!GCC$ ATTRIBUTES NO_ARG_CHECK :: svar
      end subroutine
      subroutine omp_destroy_lock(svar)
        integer(4) :: svar
!GCC$ ATTRIBUTES NO_ARG_CHECK :: svar
      end subroutine
      subroutine omp_set_lock(svar)
        integer(4) :: svar
!GCC$ ATTRIBUTES NO_ARG_CHECK :: svar
      end subroutine
      subroutine omp_unset_lock(svar)
        integer(4) :: svar
!GCC$ ATTRIBUTES NO_ARG_CHECK :: svar
      end subroutine
      subroutine omp_init_lock_with_hint(svar, hint)
        integer(4) :: svar
!GCC$ ATTRIBUTES NO_ARG_CHECK :: svar
        integer(4) :: hint
      end subroutine
      logical(4) function omp_test_lock(svar)
        integer(4) :: svar
!GCC$ ATTRIBUTES NO_ARG_CHECK :: svar
      end function
      subroutine omp_init_nest_lock(nvar)
        integer(8) :: nvar
      end subroutine
      subroutine omp_destroy_nest_lock(nvar)
        integer(8) :: nvar
      end subroutine
      subroutine omp_set_nest_lock(nvar)
        integer(8) :: nvar
      end subroutine
      subroutine omp_unset_nest_lock(nvar)
        integer(8) :: nvar
      end subroutine
      subroutine omp_init_nest_lock_with_hint(nvar, hint)
        integer(8) :: nvar
        integer(4) :: hint
      end subroutine
      integer(4) function omp_test_nest_lock(nvar)
        integer(8) :: nvar
      end function
      end interface
