//! The life of one statement: specifiers, execution, and the handling of its error.

use farro_abi::io::{
    ChildArguments, Editing, HANDLES_END, HANDLES_EOR, HANDLES_ERROR, IOSTAT_END, IOSTAT_EOR, NEW_UNIT, Specifier, Verb,
};

use super::defined::{self, Loan};
use super::error::{Code, Error, Result};
use super::file::inquire::{self, Inquiry};
use super::file::table::Held;
use super::file::{open, position};
use super::format::Cache;
use super::item::Run;
use super::modes::{Advance, Modes};
use super::specifiers::Specifiers;
use super::standard;
use super::text::{Internal, Medium};
use super::transfer::Transfer;
use crate::program::{self, Place};

/// The unit number that a defined input/output procedure gets for an internal unit.
const INTERNAL_UNIT: i64 = -1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Specifying,
    Transferring,
    Complete,
}

/// Reused for one statement after another, so that a statement seldom allocates.
pub struct Statement {
    verb: Verb,
    flags: i32,
    number: i64,
    place: Place,
    phase: Phase,
    error: Option<Error>,
    /// What a defined input/output procedure that succeeded put in its IOMSG.
    remark: String,
    held: Option<Held>,
    pub internal: Option<Internal>,
    pub given: Specifiers,
    pub transfer: Transfer,
    formats: Cache,
    /// For a child, its parent's loan, with what the child must put back as it was.
    borrowed: Option<(Box<Loan>, Modes, Advance, usize, usize)>,
    /// For a parent, the loan that was on offer before its own.
    displaced: Option<Box<Loan>>,
}

impl Statement {
    pub fn new() -> Statement {
        Statement {
            verb: Verb::Write,
            flags: 0,
            number: 0,
            place: Place::UNKNOWN,
            phase: Phase::Complete,
            error: None,
            remark: String::new(),
            held: None,
            internal: None,
            given: Specifiers::new(Verb::Write),
            transfer: Transfer::new(),
            formats: Cache::default(),
            borrowed: None,
            displaced: None,
        }
    }

    pub fn begin(&mut self, verb: Verb, editing: Editing, flags: i32, number: i64, text: &[u8], place: Place) {
        (self.verb, self.flags, self.number, self.place, self.phase) = (verb, flags, number, place, Phase::Specifying);
        (self.internal, self.error) = (None, None);
        self.given.reset(verb);
        self.remark.clear();
        let transfer = &mut self.transfer;
        (transfer.editing, transfer.text.reading, transfer.text.size) = (editing, verb == Verb::Read, 0);
        let is_strict = flags & farro_abi::io::STRICT != 0;
        match editing {
            Editing::Formatted => match self.formats.get(text, is_strict) {
                Ok(format) => transfer.cursor.start(format),
                Err(error) => self.fail(error),
            },
            Editing::Namelist => {
                text.clone_into(&mut transfer.namelist.group);
                transfer.namelist.is_strict = is_strict;
            }
            Editing::ListDirected | Editing::Unformatted => {}
        }
    }

    pub fn iostat(&self) -> i32 {
        self.error.as_ref().map_or(0, Error::iostat)
    }

    #[inline]
    pub fn items(&mut self, run: Run) {
        match self.verb {
            Verb::Measure => self.transfer.text.size += run.bytes * run.count,
            _ => self.step(|transfer, medium| transfer.items(medium, run)),
        }
    }

    /// Does part of a data transfer, unless it has failed already.
    #[inline]
    pub fn step(&mut self, action: impl FnOnce(&mut Transfer, Medium) -> Result) {
        if self.phase == Phase::Specifying
            && let Err(error) = self.start_transfer()
        {
            self.fail(error);
        }
        if self.phase == Phase::Transferring
            && let Err(error) = action(&mut self.transfer, medium(&mut self.internal, &mut self.held))
        {
            self.fail(error);
        }
    }

    fn start_transfer(&mut self) -> Result {
        if self.internal.is_none() {
            if let Some(loan) = defined::claim(self.number) {
                return self.start_child(loan);
            }
            standard::before_transfer(open::connected(hold(&mut self.held, self.number)?)?);
        }
        let mut medium = medium(&mut self.internal, &mut self.held);
        self.transfer.acquire(&mut medium, &self.given, self.flags)?;
        self.phase = Phase::Transferring;
        self.transfer.begin(medium)
    }

    /// Trades the file and the place in it with `loan`.
    fn trade(&mut self, loan: &mut Loan) {
        std::mem::swap(&mut self.held, &mut loan.held);
        std::mem::swap(&mut self.internal, &mut loan.internal);
        std::mem::swap(&mut self.transfer.text, &mut loan.text);
        std::mem::swap(&mut self.transfer.record, &mut loan.record);
    }

    /// Offers the unit to the statements of a defined input/output procedure.
    pub fn lend(&mut self, arguments: &mut ChildArguments) {
        self.step(|transfer, medium| defined::prepare(transfer, medium, arguments));
        if self.phase == Phase::Transferring {
            let number = self.held.as_ref().map_or(INTERNAL_UNIT, |held| held.number().into());
            let formatted = self.transfer.editing != Editing::Unformatted;
            let (text, record) = Default::default();
            let mut loan = Box::new(Loan { number, held: None, internal: None, text, record, formatted });
            self.trade(&mut loan);
            self.displaced = defined::exchange(Some(loan));
            arguments.unit = number as i32;
        }
    }

    pub fn take_back(&mut self, arguments: &ChildArguments) {
        let mut loan = defined::exchange(self.displaced.take()).expect("children return the loan");
        self.trade(&mut loan);
        let outcome = defined::outcome(arguments, &mut self.remark);
        self.step(|_, _| outcome);
    }

    fn start_child(&mut self, mut loan: Box<Loan>) -> Result {
        let agrees = loan.text.reading == self.transfer.text.reading
            && loan.formatted == (self.transfer.editing != Editing::Unformatted);
        self.trade(&mut loan);
        let text = &mut self.transfer.text;
        self.borrowed = Some((loan, text.modes, text.advance, text.line.left, text.size));
        Code::OptionConflict.fail_if(!agrees, "Child data transfer does not match its parent's direction or form")?;
        text.modes.change(&self.given)?;
        // In gfortran, such a READ takes the end of the record as the separator after its last value.
        if std::mem::take(&mut text.follows_list) && text.line.rest().is_empty() {
            text.line.reset();
        }
        (text.modes.scale, text.line.left, text.size) = (0, text.line.at, 0);
        text.advance = Advance::No;
        (self.phase, self.transfer.is_child) = (Phase::Transferring, true);
        self.transfer.begin(medium(&mut self.internal, &mut self.held))
    }

    /// Does all that is left to do. Queries may follow.
    pub fn complete(&mut self) {
        if self.phase == Phase::Complete {
            return;
        }
        if matches!(self.verb, Verb::Read | Verb::Write) {
            self.step(Transfer::finish);
        }
        if let Err(error) = self.execute().and_then(|()| self.release()) {
            self.fail(error);
        }
    }

    fn execute(&mut self) -> Result {
        let (held, number) = (&mut self.held, self.number);
        match self.verb {
            Verb::Read | Verb::Write | Verb::Measure | Verb::Wait => Ok(()),
            Verb::Open if self.flags & NEW_UNIT != 0 => open::open(held.insert(Held::new_unit()), &self.given, true),
            Verb::Open => open::open(hold(held, number)?, &self.given, false),
            Verb::Close => open::close(hold(held, number)?, &self.given),
            Verb::Rewind => position::rewind(hold(held, number)?),
            Verb::Backspace => position::backspace(hold(held, number)?),
            Verb::Endfile => position::endfile(hold(held, number)?),
            Verb::Flush => position::flush(hold(held, number)?),
            Verb::Inquire => {
                *held = match self.given.path() {
                    Some(path) => inquire::unit_of(path),
                    None if number == INTERNAL_UNIT => {
                        return Code::InquireInternal.fail("Inquire statement identifies an internal file");
                    }
                    None => number.try_into().ok().map(Held::new),
                };
                Ok(())
            }
        }
    }

    /// Ends the transfer's use of its file.
    fn release(&mut self) -> Result {
        let transferring = std::mem::replace(&mut self.phase, Phase::Complete) == Phase::Transferring;
        if let Some((mut loan, modes, advance, left, size)) = self.borrowed.take() {
            self.trade(&mut loan);
            (loan.text.modes, loan.text.advance, loan.text.line.left) = (modes, advance, left.min(loan.text.line.at));
            // The child answers SIZE= after it has given the state back.
            (self.transfer.is_child, self.transfer.text.size) = (false, loan.text.size);
            loan.text.size += size;
            defined::exchange(Some(loan));
        }
        let Some(unit) = self.held.as_mut().and_then(|held| held.as_mut()).filter(|_| transferring) else {
            return Ok(());
        };
        self.transfer.release(unit)
    }

    /// Records the statement's first error, or ends the program if the statement does not handle it.
    #[cold]
    fn fail(&mut self, error: Error) {
        if self.phase == Phase::Transferring && !self.transfer.is_child {
            self.transfer.abandon(medium(&mut self.internal, &mut self.held));
        }
        // A second error would hide the first.
        let _ = self.release();
        let handler = match error.iostat() {
            IOSTAT_END => HANDLES_END,
            IOSTAT_EOR => HANDLES_EOR,
            _ => HANDLES_ERROR,
        };
        if self.flags & handler == 0 {
            let unit = self.held.take().map_or(String::new(), |held| match held.as_ref() {
                Some(unit) => format!(" (unit = {}, file = '{}')", held.number(), unit.name.display()),
                None => format!(" (unit = {})", held.number()),
            });
            let (first_line, rest) =
                error.message().split_at(error.message().find('\n').unwrap_or(error.message().len()));
            program::fail_at(self.place, format_args!("{first_line}{unit}{rest}"));
        }
        self.error = Some(error);
    }

    fn inquiry(&self) -> Inquiry<'_> {
        Inquiry { path: self.given.path(), held: self.held.as_ref() }
    }

    pub fn number(&mut self, specifier: Specifier) -> Option<i64> {
        self.complete();
        match (self.verb, specifier) {
            (Verb::Read | Verb::Measure, Specifier::Size) => Some(self.transfer.text.size as i64),
            _ if self.error.is_some() => (specifier == Specifier::Exist).then_some(0),
            (Verb::Inquire, _) => self.inquiry().number(specifier),
            (_, Specifier::NewUnit) => Some(self.held.as_ref()?.number().into()),
            // Asynchronous transfers are complete when their statement is, so one identifier serves them all.
            (_, Specifier::Id) => Some(0),
            _ => None,
        }
    }

    pub fn text(&mut self, specifier: Specifier) -> Option<&[u8]> {
        self.complete();
        match (&self.error, specifier) {
            (Some(error), Specifier::Iomsg) => Some(error.message().as_bytes()),
            (None, Specifier::Iomsg) => Some(self.remark.as_bytes()).filter(|remark| !remark.is_empty()),
            (Some(_), _) => None,
            (None, _) => self.inquiry().text(specifier),
        }
    }

    /// Lets other threads have the unit, and returns the IOSTAT value.
    pub fn end(&mut self) -> i32 {
        self.complete();
        self.held = None;
        self.iostat()
    }
}

fn hold(held: &mut Option<Held>, number: i64) -> Result<&mut Held> {
    let Ok(number) = number.try_into() else { return Code::BadUnit.fail("Unit number in I/O statement too large") };
    let held = held.insert(Held::new(number));
    Code::Recursive.fail_if(held.is_nested(), "Recursive I/O not allowed")?;
    Ok(held)
}

#[inline]
fn medium<'a>(internal: &'a mut Option<Internal>, held: &'a mut Option<Held>) -> Medium<'a> {
    match (internal, held.as_mut().and_then(|held| held.as_mut())) {
        (Some(internal), _) => Medium::Internal(internal),
        (None, Some(unit)) => Medium::File(unit),
        (None, None) => unreachable!("a transfer starts by connecting its unit"),
    }
}
