//! The specifiers of a control list: those that the program gives, and those in which it receives answers.

use super::word;
use crate::Lowerer;
use crate::value::{Place, scalar_type};
use farro_abi::io as abi;
use farro_ir::Scalar;
use farro_ir::high::Expr;
use farro_sema::typed::{IoKind, IoStmt, Specifier};

/// The runtime's code for a specifier. IOSTAT has none, since `io_end` returns it.
fn code(specifier: Specifier) -> Option<Expr> {
    macro_rules! translate {
        ($($same:ident)*; $($ours:ident => $theirs:ident),*) => {
            match specifier {
                $(Specifier::$same => abi::Specifier::$same,)*
                $(Specifier::$ours => abi::Specifier::$theirs,)*
                Specifier::Iostat => return None,
            }
        };
    }
    let specifier = translate! {
        Access Action Advance Asynchronous Blank Convert Decimal Delim Direct Encoding Exist File Form Formatted Id Iomsg
        Name Named Number Opened Pad Pending Pos Position Read Rec Recl Round Sequential Sign Size Status Stream
        Unformatted Write;
        Iolength => Size, Newunit => NewUnit, Nextrec => NextRec, Readwrite => ReadWrite
    };
    Some(word(specifier as i32))
}

fn is_answer(kind: IoKind, specifier: Specifier) -> bool {
    match specifier {
        Specifier::File => false,
        Specifier::Id => matches!(kind, IoKind::Read | IoKind::Write),
        Specifier::Iomsg | Specifier::Newunit | Specifier::Size => true,
        _ => kind == IoKind::Inquire,
    }
}

pub fn give(l: &mut Lowerer, handle: &Expr, stmt: &IoStmt) {
    for (specifier, value) in stmt.specifiers.iter().filter(|(specifier, _)| !is_answer(stmt.kind, *specifier)) {
        let Some(code) = code(*specifier) else { continue };
        l.scoped(|l| {
            if value.ty.is_character() {
                let text = l.place(value);
                l.run(abi::io_set_text::ENTRY, vec![handle.clone(), code, text.address(), text.element.length]);
            } else {
                let number = l.index(value);
                l.run(abi::io_set_number::ENTRY, vec![handle.clone(), code, number]);
            }
        });
    }
}

pub fn receive(l: &mut Lowerer, handle: &Expr, stmt: &IoStmt) {
    for (specifier, variable) in stmt.specifiers.iter().filter(|(specifier, _)| is_answer(stmt.kind, *specifier)) {
        let Some(code) = code(*specifier) else { continue };
        let place = l.place(variable);
        if variable.ty.is_character() {
            l.run(abi::io_get_text::ENTRY, vec![handle.clone(), code, place.address(), place.element.length]);
        } else {
            let old = place.clone().load().scalar().convert(Scalar::I64);
            let answer = l.ask(abi::io_get_number::ENTRY, vec![handle.clone(), code, old]);
            store_number(l, place, answer);
        }
    }
}

/// Stores into an integer or logical of any kind.
pub fn store_number(l: &mut Lowerer, place: Place, number: Expr) {
    l.write(place.at, number.convert(scalar_type(place.element.ty)));
}
