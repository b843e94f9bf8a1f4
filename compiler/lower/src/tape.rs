//! Growing heap memory, for array constructors and FORALL statements whose size is not known beforehand.

use crate::Lowerer;
use farro_abi::{memory, values};
use farro_ir::high::{Expr, Ref, Var};
use farro_ir::{Cond, Object, ObjectId, Scalar, Storage};

/// Every claim starts on a multiple of this.
const ALIGNMENT: i64 = 16;

#[derive(Clone)]
pub struct Tape {
    /// The address of the data, then its capacity in bytes.
    header: Ref,
    data: ObjectId,
    /// Where the next claim starts.
    pub cursor: Var,
}

impl Tape {
    /// An empty tape that lasts until the end of the current scope.
    pub fn new(l: &mut Lowerer) -> Tape {
        let header = l.scratch(16.into());
        l.write(header.clone(), 0);
        l.write(header.clone().field(8), 0);
        let data = l.frame.proc.objects.push(Object::new("", Storage::Owned { owner: header.object, field: Some(0) }));
        let tape = Tape { header, data, cursor: l.var_with(0) };
        let start = tape.start();
        l.defer(move |l| l.run(memory::free::ENTRY, vec![start.clone().address()]));
        tape
    }

    /// The first byte, wherever it is at the time of use.
    pub fn start(&self) -> Ref {
        Ref::new(self.data, self.header.clone().load(Scalar::PTR))
    }

    /// Makes the tape at least `bytes` long, keeping its contents.
    pub fn ensure(&self, l: &mut Lowerer, bytes: Expr) {
        let bytes = l.pin(bytes);
        let is_short = self.header.clone().field(8).load(Scalar::I64).compare(Cond::Le, bytes.clone());
        l.when(is_short, |l| l.run(values::grow::ENTRY, vec![self.header.clone().address(), bytes]));
    }

    /// The next `bytes` of the tape, valid until the next claim. After a rewind the same claims find what was written.
    pub fn claim(&self, l: &mut Lowerer, bytes: Expr) -> Ref {
        let end = l.var_with(Expr::from(self.cursor) + ((bytes + (ALIGNMENT - 1)) & -ALIGNMENT));
        self.ensure(l, end.into());
        let address = l.var_with(self.start().base + self.cursor);
        l.set(self.cursor, end);
        Ref::new(self.data, address.into())
    }

    pub fn rewind(&self, l: &mut Lowerer) {
        l.set(self.cursor, 0);
    }
}
