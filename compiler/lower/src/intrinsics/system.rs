//! The procedures that reach clocks, the command line, files and other programs through the runtime.

use super::arguments::Args;
use super::numeric::{is_negative, is_zero};
use crate::Lowerer;
use crate::arithmetic::number;
use crate::array::Array;
use crate::builder::non_negative;
use crate::value::{Element, scalar_type};
use farro_abi::{Entry, intrinsics as abi, io, memory};
use farro_ir::high::Expr;
use farro_ir::{Cond, Op, Scalar};
use farro_sema::typed::{Intrinsic, Type};

/// The length of `Sat Aug 19 18:13:14 1995`.
const DATE_LENGTH: i64 = 24;

fn flag(test: Expr) -> Expr {
    test.cast(Op::ZeroExtend, Scalar::I32)
}

/// Calls `entry` with the arguments in their order: each string as an address and a length, each integer as the
/// entry wants it, and 0 for an absent one.
fn forward(l: &mut Lowerer, entry: &Entry, args: Args) -> Vec<Expr> {
    let mut values = Vec::new();
    for position in 0.. {
        match entry.params.get(values.len()).map(|param| param.scalar) {
            None => break,
            Some(farro_abi::Scalar::Ptr) => values.extend(args.text(l, position)),
            Some(integer) => values.push(args.number_or(l, position, number(integer.into(), 0))),
        }
    }
    values
}

/// The value of a function. Those that are also subroutines put it in their last argument.
pub fn result(l: &mut Lowerer, intrinsic: Intrinsic, args: Args) -> Expr {
    use Intrinsic::*;
    let entry = match intrinsic {
        Etime | Dtime => {
            let times = l.scratch(8.into());
            let total =
                l.ask(abi::elapsed_times::ENTRY, vec![times.clone().address(), flag((intrinsic == Dtime).into())]);
            args.put_all(l, 0, [0, 4].map(|offset| times.clone().field(offset).load(Scalar::F32)));
            return total;
        }
        Stat | Lstat | Fstat => return file_status(l, intrinsic, args),
        Fgetc | Fputc => {
            let (entry, standard) = if intrinsic == Fgetc {
                (abi::get_byte::ENTRY, io::INPUT_UNIT)
            } else {
                (abi::put_byte::ENTRY, io::OUTPUT_UNIT)
            };
            let operands = [vec![args.number_or(l, 0, standard)], args.text(l, 1)].concat();
            return l.ask(entry, operands);
        }
        Mclock => return l.ask(abi::cpu_time::ENTRY, Vec::new()) * number(Scalar::F64, 1_000_000),
        Secnds => {
            let start = l.value(&args[0]).scalar().convert(Scalar::F32);
            return l.ask(abi::seconds_since::ENTRY, vec![start]);
        }
        CpuTime | Second => abi::cpu_time::ENTRY,
        Getuid => abi::user_id::ENTRY,
        Getgid => abi::group_id::ENTRY,
        Kill => abi::kill::ENTRY,
        Signal => abi::signal::ENTRY,
        Alarm => abi::alarm::ENTRY,
        Ierrno => abi::error_number::ENTRY,
        Link => abi::link::ENTRY,
        Symlnk => abi::symbolic_link::ENTRY,
        Chmod => abi::change_mode::ENTRY,
        Umask => abi::umask::ENTRY,
        Fnum => abi::unit_descriptor::ENTRY,
        Ftell => abi::tell::ENTRY,
        Fseek => abi::seek::ENTRY,
        VectorLevel => farro_abi::threads::vector_level::ENTRY,
        CommandArgumentCount => abi::argument_count::ENTRY,
        Time => abi::unix_time::ENTRY,
        Getpid => abi::process_id::ENTRY,
        System => abi::system::ENTRY,
        Getcwd => abi::current_folder::ENTRY,
        Chdir => abi::change_folder::ENTRY,
        Hostnm => abi::host_name::ENTRY,
        Unlink => abi::unlink::ENTRY,
        Rename => abi::rename::ENTRY,
        Access => abi::access::ENTRY,
        Isatty => abi::is_terminal::ENTRY,
        Rand => abi::rand::ENTRY,
        Irand => abi::irand::ENTRY,
        Malloc => memory::allocate::ENTRY,
        _ => unreachable!("{intrinsic} has no value"),
    };
    let values = forward(l, entry, args);
    l.ask(entry, values)
}

pub fn subroutine(l: &mut Lowerer, intrinsic: Intrinsic, args: Args) {
    use Intrinsic::*;
    let run = |l: &mut Lowerer, entry| {
        let values = forward(l, entry, args);
        l.run(entry, values);
    };
    match intrinsic {
        Abort => run(l, abi::abort::ENTRY),
        Backtrace => run(l, abi::backtrace::ENTRY),
        Exit => run(l, abi::exit::ENTRY),
        Sleep => run(l, abi::sleep::ENTRY),
        Srand => run(l, abi::srand::ENTRY),
        Flush => {
            let has_unit = args.is_present(l, 0);
            l.branch(has_unit, |l| run(l, abi::flush_unit::ENTRY), |l| run(l, abi::flush_all::ENTRY));
        }
        Free => {
            let address = l.index(&args[0]);
            l.run(memory::free::ENTRY, vec![address]);
        }
        RandomInit => {
            let repeatable = l.condition(&args[0]);
            l.run(abi::random_init::ENTRY, vec![flag(repeatable)]);
        }
        Getlog => run(l, abi::login_name::ENTRY),
        Gerror => run(l, abi::error_text::ENTRY),
        Perror => run(l, abi::print_error::ENTRY),
        Ttynam => run(l, abi::terminal_name::ENTRY),
        Fdate | Ctime => {
            let (date, to) = (date_text(l, intrinsic, args).into_value(l), l.place(&args[args.0.len() - 1]));
            l.store(to, date);
        }
        Gmtime | Ltime => {
            let (seconds, values) = (l.index(&args[0]), l.scratch((4 * abi::TIME_VALUES).into()));
            l.run(abi::time_fields::ENTRY, vec![seconds, flag((intrinsic == Ltime).into()), values.clone().address()]);
            args.put_all(l, 1, (0..abi::TIME_VALUES).map(|index| values.clone().field(4 * index).load(Scalar::I32)));
        }
        SystemClock => system_clock(l, args),
        DateAndTime | Idate | Itime => date_and_time(l, intrinsic, args),
        GetCommand | GetCommandArgument | GetEnvironmentVariable => get_text(l, intrinsic, args),
        ExecuteCommandLine => execute_command_line(l, args),
        _ => {
            let value = result(l, intrinsic, args);
            args.put(l, args.0.len() - 1, value);
        }
    }
}

fn file_status(l: &mut Lowerer, intrinsic: Intrinsic, args: Args) -> Expr {
    let values = l.scratch((8 * abi::STATUS_VALUES).into());
    let (entry, mut operands) = match intrinsic {
        Intrinsic::Fstat => (abi::unit_status::ENTRY, vec![l.index(&args[0])]),
        _ => (abi::file_status::ENTRY, [args.text(l, 0), vec![flag((intrinsic == Intrinsic::Stat).into())]].concat()),
    };
    operands.push(values.clone().address());
    let status = l.ask(entry, operands);
    l.when(is_zero(&status), |l| {
        args.put_all(l, 1, (0..abi::STATUS_VALUES).map(|index| values.clone().field(8 * index).load(Scalar::I64)))
    });
    status
}

pub fn date_text(l: &mut Lowerer, intrinsic: Intrinsic, args: Args) -> Array {
    let text = l.temporary(Element::text(Type::Character(1), DATE_LENGTH.into()));
    let time = if intrinsic == Intrinsic::Ctime { l.index(&args[0]) } else { l.ask(abi::unix_time::ENTRY, Vec::new()) };
    l.run(abi::time_text::ENTRY, vec![time, text.address(), DATE_LENGTH.into()]);
    text.into()
}

/// As in gfortran, the smallest argument sets the rate: nanoseconds, milliseconds, or no clock at all.
fn system_clock(l: &mut Lowerer, args: Args) {
    const NANOSECONDS: i64 = 1_000_000_000;
    let bytes = args.0.iter().flatten().map(|arg| scalar_type(arg.ty).bytes()).min().unwrap_or(4);
    let (rate, most) = match bytes {
        8.. => (NANOSECONDS, i64::MAX),
        4 => (1000, i32::MAX.into()),
        _ => (0, 0),
    };
    if let Some(count) = args.get(0) {
        let ticks = match rate {
            0 => -super::reduce::worst(scalar_type(count.ty), false),
            _ => (l.ask(abi::clock_nanoseconds::ENTRY, Vec::new()) / (NANOSECONDS / rate)) & most,
        };
        args.put(l, 0, ticks);
    }
    args.put(l, 1, rate.into());
    args.put(l, 2, most.into());
}

fn date_and_time(l: &mut Lowerer, intrinsic: Intrinsic, args: Args) {
    let (texts, position, wanted) = match intrinsic {
        Intrinsic::Idate => (Args(&[]), 0, vec![2, 1, 0]),
        Intrinsic::Itime => (Args(&[]), 0, vec![4, 5, 6]),
        _ => (args, 3, (0..abi::DATE_VALUES).collect()),
    };
    let values = l.scratch((4 * abi::DATE_VALUES).into());
    let mut operands: Vec<Expr> = (0..3).flat_map(|position| texts.text(l, position)).collect();
    operands.push(values.clone().address());
    l.run(abi::date_and_time::ENTRY, operands);
    args.put_all(l, position, wanted.into_iter().map(|index| values.clone().field(4 * index).load(Scalar::I32)));
}

/// The subroutines that end in `VALUE, LENGTH, STATUS`.
fn get_text(l: &mut Lowerer, intrinsic: Intrinsic, args: Args) {
    let (entry, mut operands, value) = match intrinsic {
        Intrinsic::GetCommand => (abi::command::ENTRY, Vec::new(), 0),
        Intrinsic::GetCommandArgument => (abi::argument::ENTRY, vec![l.pinned_index(&args[0])], 1),
        _ => (abi::environment_variable::ENTRY, [args.text(l, 0), vec![flag(args.number_or(l, 4, true))]].concat(), 1),
    };
    let text = args.text(l, value);
    let room = text[1].clone();
    operands.extend(text);
    let length = l.ask(entry, operands);
    let is_cut = args.is_present(l, value) & length.clone().compare(Cond::Gt, room);
    args.put(l, value + 1, non_negative(length.clone()));
    args.put(l, value + 2, is_negative(&length).select(1.into(), is_cut.select((-1).into(), 0.into())));
}

fn execute_command_line(l: &mut Lowerer, args: Args) {
    // EXITSTAT keeps its value unless the command was waited for.
    let exit_status = l.scratch(4.into());
    let before = args.number_or(l, 2, number(Scalar::I32, 0));
    l.write(exit_status.clone(), before);
    let controls = vec![flag(args.number_or(l, 1, true)), exit_status.clone().address(), flag(args.is_present(l, 3))];
    let operands = [args.text(l, 0), controls, args.text(l, 4)].concat();
    let status = l.ask(abi::execute_command::ENTRY, operands);
    args.put(l, 2, exit_status.load(Scalar::I32));
    args.put(l, 3, status);
}
