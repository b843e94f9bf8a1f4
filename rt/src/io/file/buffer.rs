//! A file with one buffer for both reading and writing. Every failed system call is reported.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Seek, SeekFrom, Write};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};

/// The most bytes that the buffer holds. Transfers of half this size go round it.
const CAPACITY: usize = 128 << 10;

/// The first read after a jump is this small, since another jump may follow. Later ones double.
const FIRST_READ: usize = 1 << 10;

/// Tells files apart, whatever their names.
pub type Identity = (u64, u64);

pub fn identity(metadata: &std::fs::Metadata) -> Identity {
    (metadata.dev(), metadata.ino())
}

pub struct Buffer {
    device: Device,
    /// `bytes[..filled]` is the file's content from offset `start` on.
    bytes: Vec<u8>,
    filled: usize,
    start: u64,
    cursor: usize,
    /// The part of `bytes` that the file does not have yet.
    dirty: Range<usize>,
    read_size: usize,
}

struct Device {
    file: ManuallyDrop<File>,
    /// Standard input, output or error: shared with other code, and never closed or truncated.
    standard: bool,
    regular: bool,
    /// Where the descriptor's own offset is.
    offset: u64,
}

impl Device {
    /// Whether the descriptor's own offset matters to nobody, so that one system call can both seek and transfer.
    fn is_private(&self) -> bool {
        self.regular && !self.standard
    }

    fn move_to(&mut self, offset: u64) -> io::Result<()> {
        if offset != self.offset {
            self.file.seek(SeekFrom::Current(offset.wrapping_sub(self.offset) as i64))?;
            self.offset = offset;
        }
        Ok(())
    }

    fn write(&mut self, data: &[u8], offset: u64) -> io::Result<()> {
        if self.is_private() {
            return self.file.write_all_at(data, offset);
        }
        self.move_to(offset)?;
        self.offset += data.len() as u64;
        self.file.write_all(data)
    }

    fn read(&mut self, data: &mut [u8], offset: u64) -> io::Result<usize> {
        if self.is_private() {
            return self.file.read_at(data, offset);
        }
        self.move_to(offset)?;
        loop {
            match self.file.read(data) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => return result.inspect(|&count| self.offset += count as u64),
            }
        }
    }
}

impl Buffer {
    pub fn new(file: File, regular: bool) -> Buffer {
        let device = Device { file: ManuallyDrop::new(file), standard: false, regular, offset: 0 };
        Buffer { device, bytes: Vec::new(), filled: 0, start: 0, cursor: 0, dirty: 0..0, read_size: 8 * FIRST_READ }
    }

    pub fn standard(descriptor: RawFd) -> Buffer {
        // SAFETY: the standard descriptors belong to the whole process, and `close` leaves them open.
        let file = unsafe { File::from_raw_fd(descriptor) };
        let regular = file.metadata().is_ok_and(|metadata| metadata.is_file());
        let mut buffer = Buffer::new(file, regular);
        buffer.device.standard = true;
        buffer
    }

    pub fn descriptor(&self) -> RawFd {
        self.device.file.as_raw_fd()
    }

    pub fn identity(&self) -> Option<Identity> {
        self.device.file.metadata().ok().as_ref().map(identity)
    }

    pub fn is_standard(&self) -> bool {
        self.device.standard
    }

    pub fn is_regular(&self) -> bool {
        self.device.regular
    }

    pub fn is_terminal(&self) -> bool {
        self.device.file.is_terminal()
    }

    pub fn position(&self) -> u64 {
        self.start + self.cursor as u64
    }

    pub fn size(&self) -> io::Result<u64> {
        let unwritten_end = if self.dirty.is_empty() { 0 } else { self.start + self.dirty.end as u64 };
        Ok(self.device.file.metadata()?.len().max(unwritten_end))
    }

    pub fn seek(&mut self, offset: u64) -> io::Result<()> {
        match offset.checked_sub(self.start) {
            Some(cursor) if cursor <= self.filled as u64 => self.cursor = cursor as usize,
            _ => {
                self.restart_at(offset)?;
                self.read_size = FIRST_READ;
            }
        }
        Ok(())
    }

    fn restart_at(&mut self, offset: u64) -> io::Result<()> {
        let result = self.flush();
        (self.start, self.cursor, self.filled) = (offset, 0, 0);
        result
    }

    /// Hands what has been written to the system. Bytes that it refuses are dropped, so that they fail only once.
    pub fn flush(&mut self) -> io::Result<()> {
        let dirty = std::mem::take(&mut self.dirty);
        if dirty.is_empty() {
            return Ok(());
        }
        self.device.write(&self.bytes[dirty.clone()], self.start + dirty.start as u64)
    }

    /// Flushes where no statement can take the blame. After a failure, the next flush tries again and reports it.
    pub fn flush_quietly(&mut self) {
        let (dirty, offset) = (self.dirty.clone(), self.device.offset);
        if self.flush().is_err() {
            (self.dirty, self.device.offset) = (dirty, offset);
        }
    }

    /// Flushes, and forgets what was read ahead, so that changes by other programs show.
    pub fn synchronize(&mut self) -> io::Result<()> {
        if self.device.regular { self.restart_at(self.position()) } else { self.flush() }
    }

    /// Makes the current position the end of the file.
    pub fn truncate(&mut self) -> io::Result<()> {
        if self.device.is_private() && self.size()? > self.position() {
            self.restart_at(self.position())?;
            self.device.file.set_len(self.position())?;
        }
        Ok(())
    }

    pub fn close(mut self) -> io::Result<()> {
        let flushed = self.flush();
        if !self.device.standard {
            let descriptor = ManuallyDrop::into_inner(self.device.file).into_raw_fd();
            // SAFETY: the descriptor is ours. Dropping the file would hide a network disk's late error.
            if unsafe { libc::close(descriptor) } != 0 {
                return flushed.and(Err(io::Error::last_os_error()));
            }
        }
        flushed
    }

    #[inline]
    pub fn write(&mut self, data: &[u8]) -> io::Result<()> {
        if data.len() >= CAPACITY / 2 {
            return self.write_through(data);
        }
        copy(self.space(data.len())?, data);
        Ok(())
    }

    #[cold]
    fn write_through(&mut self, data: &[u8]) -> io::Result<()> {
        let offset = self.position();
        self.restart_at(offset + data.len() as u64)?;
        self.device.write(data, offset)
    }

    pub fn write_repeated(&mut self, byte: u8, count: u64) -> io::Result<()> {
        for done in (0..count).step_by(CAPACITY) {
            self.space((count - done).min(CAPACITY as u64) as usize)?.fill(byte);
        }
        Ok(())
    }

    /// Moves past the next `count` bytes, which the caller must set.
    #[inline(always)]
    fn space(&mut self, count: usize) -> io::Result<&mut [u8]> {
        if self.cursor + count > self.bytes.len() {
            self.make_room(count)?;
        }
        let range = self.cursor..self.cursor + count;
        self.dirty = match self.dirty.is_empty() {
            true => range.clone(),
            false => self.dirty.start.min(range.start)..self.dirty.end.max(range.end),
        };
        self.cursor = range.end;
        self.filled = self.filled.max(range.end);
        Ok(&mut self.bytes[range])
    }

    #[cold]
    fn make_room(&mut self, count: usize) -> io::Result<()> {
        if self.cursor + count > CAPACITY {
            self.restart_at(self.position())?;
        }
        self.reserve(self.cursor + count);
        Ok(())
    }

    fn reserve(&mut self, size: usize) {
        if size > self.bytes.len() {
            self.bytes.resize(size.next_power_of_two(), 0);
        }
    }

    /// Replaces the bytes of one earlier, small `write`, without moving.
    #[inline]
    pub fn patch(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        match offset.checked_sub(self.start).filter(|&index| self.dirty.contains(&(index as usize))) {
            Some(index) => copy(&mut self.bytes[index as usize..][..data.len()], data),
            None => {
                self.restart_at(self.position())?;
                self.device.write(data, offset)?;
            }
        }
        Ok(())
    }

    /// The bytes from the current position on that are at hand. Empty only at the end of the file.
    #[inline]
    pub fn available(&mut self) -> io::Result<&[u8]> {
        if self.cursor == self.filled {
            self.refill()?;
        }
        Ok(&self.bytes[self.cursor..self.filled])
    }

    fn refill(&mut self) -> io::Result<()> {
        // A pipe cannot be read twice, so the last bytes stay for BACKSPACE.
        let kept = if self.device.regular { 0 } else { self.filled.min(self.read_size / 8) };
        self.flush()?;
        self.bytes.copy_within(self.filled - kept..self.filled, 0);
        (self.start, self.cursor, self.filled) = (self.position() - kept as u64, kept, kept);
        self.reserve(self.read_size);
        let offset = self.position();
        self.filled += self.device.read(&mut self.bytes[kept..self.read_size], offset)?;
        self.read_size = (2 * self.read_size).min(CAPACITY);
        Ok(())
    }

    /// Fills `data`, unless the file ends first. Returns how many bytes it got.
    #[inline]
    pub fn read(&mut self, data: &mut [u8]) -> io::Result<usize> {
        match self.bytes[self.cursor..self.filled].get(..data.len()) {
            Some(source) => {
                copy(data, source);
                self.cursor += data.len();
                Ok(data.len())
            }
            None => self.read_in_pieces(data),
        }
    }

    #[cold]
    fn read_in_pieces(&mut self, data: &mut [u8]) -> io::Result<usize> {
        let mut done = 0;
        while done < data.len() {
            let rest = &mut data[done..];
            let count = if self.cursor == self.filled && rest.len() >= self.read_size.min(CAPACITY / 2) {
                self.restart_at(self.position())?;
                let count = self.device.read(rest, self.start)?;
                self.start += count as u64;
                self.read_size = (2 * self.read_size).min(CAPACITY);
                count
            } else {
                let count = self.available()?.read(rest)?;
                self.cursor += count;
                count
            };
            if count == 0 {
                break;
            }
            done += count;
        }
        Ok(done)
    }

    /// Moves forward, on pipes too.
    pub fn skip(&mut self, mut count: u64) -> io::Result<()> {
        while !self.device.regular && count > 0 && !self.available()?.is_empty() {
            let step = count.min((self.filled - self.cursor) as u64);
            self.cursor += step as usize;
            count -= step;
        }
        self.seek(self.position() + count)
    }

    /// Appends to `line` all that comes before the next LF, CRLF or CR, and moves past that.
    /// False at the end of the file.
    pub fn read_line(&mut self, line: &mut Vec<u8>) -> io::Result<bool> {
        loop {
            let available = self.available()?;
            if available.is_empty() {
                return Ok(!line.is_empty());
            }
            let text = before(b'\r', before(b'\n', available));
            line.extend_from_slice(text);
            let (count, ending) = (text.len(), available.get(text.len()).copied());
            self.cursor += count + usize::from(ending.is_some());
            if ending == Some(b'\r') && self.available()?.first() == Some(&b'\n') {
                self.cursor += 1;
            }
            if ending.is_some() {
                return Ok(true);
            }
        }
    }

    /// Moves back to just after the last newline that comes before the current position, or to the start.
    pub fn seek_line_start(&mut self) -> io::Result<()> {
        loop {
            let newline = self.bytes[..self.cursor].iter().rposition(|&byte| byte == b'\n');
            if newline.is_some() || self.start == 0 {
                self.cursor = newline.map_or(0, |index| index + 1);
                return Ok(());
            }
            let end = self.start;
            self.seek(end.saturating_sub(FIRST_READ as u64))?;
            let got = self.available()?.len();
            self.cursor = got.min((end - self.start) as usize);
        }
    }
}

/// Spares the commonest items and markers a call.
#[inline(always)]
fn copy(to: &mut [u8], from: &[u8]) {
    match from.len() {
        4 => to[..4].copy_from_slice(&from[..4]),
        8 => to[..8].copy_from_slice(&from[..8]),
        _ => to.copy_from_slice(from),
    }
}

/// `bytes` up to the first `stop`, or all of them.
fn before(stop: u8, bytes: &[u8]) -> &[u8] {
    // SAFETY: the pointer and length are those of a slice.
    let found = unsafe { libc::memchr(bytes.as_ptr().cast(), stop.into(), bytes.len()) };
    if found.is_null() { bytes } else { &bytes[..found.addr() - bytes.as_ptr().addr()] }
}
