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
      integer(4), external :: omp_get_place_num_procs
      integer(4), external :: omp_get_partition_num_places
      integer(4), external :: omp_get_thread_num, omp_get_num_threads
      integer(4), external :: omp_get_max_threads, omp_get_num_procs
      integer(4), external :: omp_get_thread_limit, omp_get_level
      integer(4), external :: omp_get_active_level, omp_get_team_size
      integer(4), external :: omp_get_ancestor_thread_num
      integer(4), external :: omp_get_max_active_levels
      integer(4), external :: omp_get_supported_active_levels
      integer(4), external :: omp_get_default_device, omp_get_team_num
      integer(4), external :: omp_get_num_devices, omp_get_num_teams
      integer(4), external :: omp_get_initial_device, omp_get_proc_bind
      integer(4), external :: omp_get_max_task_priority
      integer(4), external :: omp_get_num_places, omp_test_nest_lock
      logical(4), external :: omp_in_parallel, omp_test_lock
      logical(4), external :: omp_get_dynamic, omp_get_nested
      logical(4), external :: omp_get_cancellation, omp_in_final
      logical(4), external :: omp_is_initial_device
      real(8), external :: omp_get_wtime, omp_get_wtick
      external :: omp_set_num_threads, omp_set_dynamic, omp_set_nested
      external :: omp_set_max_active_levels, omp_set_default_device
      external :: omp_set_schedule, omp_get_schedule
      external :: omp_init_lock, omp_destroy_lock
      external :: omp_set_lock, omp_unset_lock
      external :: omp_init_nest_lock, omp_destroy_nest_lock
      external :: omp_set_nest_lock, omp_unset_nest_lock
      external :: omp_init_lock_with_hint, omp_init_nest_lock_with_hint
      external :: omp_get_place_proc_ids, omp_get_partition_place_nums
