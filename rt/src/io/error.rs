//! The conditions that end a statement early, with gfortran's IOSTAT values.

use std::ffi::CStr;
use std::fmt::Display;

use farro_abi::io::{IOSTAT_END, IOSTAT_EOR};

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Code {
    /// The standard wants a negative value for a unit that cannot be flushed.
    NoFlush = -5005,
    EndOfRecord = IOSTAT_EOR,
    EndOfFile = IOSTAT_END,
    System = 5000,
    OptionConflict = 5001,
    BadOption = 5002,
    MissingOption = 5003,
    BadUnit = 5005,
    Format = 5006,
    BadAction = 5007,
    BadValue = 5010,
    ShortRecord = 5016,
    DirectEndOfRecord = 5015,
    CorruptFile = 5017,
    InquireInternal = 5018,
    Recursive = 5021,
}

impl Code {
    #[cold]
    pub fn error(self, message: impl Display) -> Error {
        Error::new(self as i32, message.to_string())
    }

    #[cold]
    pub fn fail<T>(self, message: impl Display) -> Result<T> {
        Err(self.error(message))
    }

    /// Fails when `condition` holds.
    #[inline]
    pub fn fail_if(self, condition: bool, message: &str) -> Result {
        if condition { self.fail(message) } else { Ok(()) }
    }
}

/// Boxed, so that a `Result` fits a register.
#[derive(Debug)]
pub struct Error(Box<(i32, String)>);

impl Error {
    pub fn new(iostat: i32, message: String) -> Error {
        Error(Box::new((iostat, message)))
    }

    pub fn end_of_file() -> Error {
        Code::EndOfFile.error("End of file")
    }

    pub fn end_of_record() -> Error {
        Code::EndOfRecord.error("End of record")
    }

    pub fn iostat(&self) -> i32 {
        self.0.0
    }

    pub fn message(&self) -> &str {
        &self.0.1
    }

    /// Puts what was being done before the message.
    pub fn during(self, action: impl Display) -> Error {
        Error::new(self.iostat(), format!("{action}: {}", self.message()))
    }
}

/// The IOSTAT value of a failed system call is its `errno`.
impl From<std::io::Error> for Error {
    #[cold]
    fn from(error: std::io::Error) -> Error {
        let Some(number) = error.raw_os_error() else { return Code::System.error(error) };
        // SAFETY: `strerror` gives a terminated string that lasts until this thread's next call of it.
        Error::new(number, unsafe { CStr::from_ptr(libc::strerror(number)) }.to_string_lossy().into_owned())
    }
}
