//! Clocks and the calendar.

use super::{assign, slice_mut};
use farro_abi::intrinsics::{DATE_VALUES, TIME_VALUES};
use std::cell::Cell;
use std::time::Duration;

fn read_clock(clock: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn local_time(seconds: i64) -> libc::tm {
    calendar_time(seconds, true)
}

fn calendar_time(seconds: i64, is_local: bool) -> libc::tm {
    let convert = if is_local { libc::localtime_r } else { libc::gmtime_r };
    // SAFETY: a `tm` of zeros is valid, and both pointers lead to live values.
    unsafe {
        let mut time = std::mem::zeroed();
        convert(&seconds, &mut time);
        time
    }
}

fn user_and_system_seconds() -> [f32; 2] {
    // SAFETY: an `rusage` of zeros is valid, and it is writable.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].map(|time| (time.tv_sec as f64 + time.tv_usec as f64 * 1e-6) as f32)
}

thread_local! {
    /// What DTIME saw last.
    static LAST_TIMES: Cell<[f32; 2]> = const { Cell::new([0.0; 2]) };
}

entries! {
    fn cpu_time() -> f64 {
        read_clock(libc::CLOCK_PROCESS_CPUTIME_ID).as_secs_f64()
    }

    fn clock_nanoseconds() -> i64 {
        read_clock(libc::CLOCK_MONOTONIC).as_nanos() as i64
    }

    fn elapsed_times(times: *mut f32, since_last: i32) -> f32 {
        let now = user_and_system_seconds();
        let before = if since_last != 0 { LAST_TIMES.replace(now) } else { [0.0; 2] };
        let elapsed = [now[0] - before[0], now[1] - before[1]];
        // SAFETY: compiled code passes room for two reals.
        unsafe { slice_mut(times, 2) }.copy_from_slice(&elapsed);
        elapsed[0] + elapsed[1]
    }

    fn unix_time() -> i64 {
        read_clock(libc::CLOCK_REALTIME).as_secs() as i64
    }

    fn date_and_time(date: Buffer, time: Buffer, zone: Buffer, values: *mut i32) {
        let now = read_clock(libc::CLOCK_REALTIME);
        let libc::tm { tm_year, tm_mon, tm_mday: day, tm_hour: hour, tm_min: minute, tm_sec: second, tm_gmtoff, .. } =
            local_time(now.as_secs() as i64);
        let (year, month, millisecond) = (tm_year + 1900, tm_mon + 1, now.subsec_millis() as i32);
        let offset = (tm_gmtoff / 60) as i32;
        let texts = [
            (date, format_args!("{year:04}{month:02}{day:02}")),
            (time, format_args!("{hour:02}{minute:02}{second:02}.{millisecond:03}")),
            (zone, format_args!("{:+05}", offset / 60 * 100 + offset % 60)),
        ];
        texts.into_iter().filter(|(to, _)| !to.is_empty()).for_each(|(to, text)| assign(to, text.to_string().as_bytes()));
        // SAFETY: compiled code passes room for all the values.
        let values = unsafe { slice_mut(values, DATE_VALUES) };
        values.copy_from_slice(&[year, month, day, offset, hour, minute, second, millisecond]);
    }

    fn time_text(seconds: i64, text: Buffer) {
        let mut bytes = [0_u8; 64];
        let (format, time) = (c"%a %b %e %H:%M:%S %Y", local_time(seconds));
        // SAFETY: the size is that of `bytes`, and the format ends in a zero byte.
        let length = unsafe { libc::strftime(bytes.as_mut_ptr().cast(), bytes.len(), format.as_ptr(), &time) };
        assign(text, &bytes[..length]);
    }

    fn time_fields(seconds: i64, is_local: i32, values: *mut i32) {
        let it = calendar_time(seconds, is_local != 0);
        let fields = [it.tm_sec, it.tm_min, it.tm_hour, it.tm_mday, it.tm_mon, it.tm_year, it.tm_wday, it.tm_yday, it.tm_isdst];
        // SAFETY: compiled code passes room for all the values.
        unsafe { slice_mut(values, TIME_VALUES) }.copy_from_slice(&fields);
    }

    fn seconds_since(start: f32) -> f32 {
        const DAY: f32 = 86400.0;
        let now = read_clock(libc::CLOCK_REALTIME);
        let time = local_time(now.as_secs() as i64);
        let whole = 3600 * time.tm_hour + 60 * time.tm_min + time.tm_sec;
        ((f64::from(whole) + f64::from(now.subsec_millis()) * 1e-3) as f32 - start % DAY).rem_euclid(DAY)
    }

    fn sleep(seconds: i64) {
        std::thread::sleep(Duration::from_secs(seconds.max(0) as u64));
    }
}
