! Clocks, the command line, the environment and the shell.
program system_calls
  implicit none
  character(200) :: text
  character(8) :: date
  integer :: length, status, code, values(8), rate, year
  integer(8) :: before, after, fine_rate
  real :: seconds, times(2)
  call system_clock(before, fine_rate)
  call system_clock(count_rate=rate)
  call cpu_time(seconds)
  call date_and_time(date, values=values)
  read (date, '(i4)') year
  call system_clock(after)
  print *, rate, fine_rate, after >= before, seconds >= 0, year == values(1), etime(times) >= 0, getpid() > 0
  call get_command_argument(0, text, length, status)
  print *, command_argument_count(), iargc(), length > 0
  call get_command_argument(0, text(:1), status=status)
  print *, status
  call get_command_argument(9, text, length, status)
  print *, status > 0, length, len_trim(text)
  call get_environment_variable('NO SUCH VARIABLE', text, length, status)
  print *, length, status
  call getenv('PATH  ', text)
  print *, len_trim(text) > 0
  call execute_command_line('echo from the shell; exit 3', exitstat=code, cmdstat=status)
  length = system('exit 0')
  print *, code, status, length
  print *, access('/', 'r'), unlink('no such file'), chdir('/')
  call getcwd(text)
  call flush(6)
  print *, trim(text)
end program
