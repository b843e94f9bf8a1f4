//! Gathers many small functions, each with the values that it must store, into one program.

use crate::target::Target;
use farro_ir::low::{Access, Builder, Function, InstKind, Module, Terminator, Value};
use farro_ir::{Cond, Const, Global, Image, Linkage, Object, ObjectId, Op, Scalar, Storage, Symbol, Type};
use std::collections::HashMap;

const MAIN: &str = "#include <stdio.h>
extern struct { void (*run)(char *); long bytes; } cases[];
int main(void) {
    for (int i = 0; cases[i].run; i++) {
        char out[1 << 15];
        __builtin_memset(out, 0, cases[i].bytes);
        cases[i].run(out);
        fwrite(out, 1, cases[i].bytes, stdout);
    }
}";

#[derive(Clone, Copy, Debug)]
pub enum Expected {
    Exactly(Const),
    Nan(Scalar),
    Unspecified(Scalar),
}

impl Expected {
    fn stored(self) -> Scalar {
        stored(match self {
            Expected::Exactly(constant) => constant.ty(),
            Expected::Nan(scalar) | Expected::Unspecified(scalar) => scalar,
        })
    }

    fn admits(self, found: Const) -> bool {
        let is_nan = |constant: Const| constant.as_float().is_some_and(f64::is_nan);
        match self {
            Expected::Exactly(constant) => constant.bits() == found.bits() || is_nan(constant) && is_nan(found),
            Expected::Nan(_) => is_nan(found),
            Expected::Unspecified(_) => true,
        }
    }
}

/// What stands for `scalar` in memory.
pub fn stored(scalar: Scalar) -> Scalar {
    if scalar == Scalar::Bool { Scalar::I32 } else { scalar }
}

/// A repeatable stream of bits.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.0 ^ self.0 >> 32
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[(self.bits() >> 16) as usize % items.len()].clone()
    }

    pub fn constant(&mut self, scalar: Scalar) -> Const {
        let bits = u128::from(self.bits()) << 64 | u128::from(self.bits());
        let whole = bits as i64 >> (self.bits() % 64);
        if scalar.is_float() {
            Const::float(scalar, whole as f64 / 37.0)
        } else {
            Const::from_bits(scalar, bits >> (whole & 1))
        }
    }
}

/// A function under construction, whose one parameter says where to store its results.
pub struct Case {
    pub builder: Builder,
    pub output: Value,
    pub memory: ObjectId,
}

impl Case {
    pub fn int(&mut self, value: i64) -> Value {
        self.builder.constant(Const::int(Scalar::I64, value), 1)
    }

    pub fn access(&self, offset: i64) -> Access {
        Access { offset: offset as i32, ..Access::plain(self.memory) }
    }

    pub fn load(&mut self, ty: Type, address: Value, offset: i64) -> Value {
        let in_memory = ty.with_scalar(stored(ty.scalar));
        let loaded = self.builder.push(InstKind::Load(self.access(offset)), &[address], &[in_memory])[0];
        if in_memory == ty {
            return loaded;
        }
        let zero = self.builder.constant(Const::int(in_memory.scalar, 0), ty.lanes);
        self.builder.op(Op::Cmp(Cond::Ne), ty, &[loaded, zero])
    }

    pub fn store(&mut self, address: Value, offset: i64, mut value: Value) {
        let ty = self.builder.type_of(value);
        if ty.scalar == Scalar::Bool {
            value = self.builder.op(Op::ZeroExtend, ty.with_scalar(stored(ty.scalar)), &[value]);
        }
        self.builder.push(InstKind::Store(self.access(offset)), &[address, value], &[]);
    }

    /// Emits a loop whose index runs from 0 up to `end`.
    pub fn repeat(&mut self, end: usize, step: u8, body: impl FnOnce(&mut Case, Value)) {
        let (counter, head, exit) =
            (self.builder.declare(Scalar::I64), self.builder.new_block(), self.builder.new_block());
        self.builder.jump(head);
        self.builder.switch_to(head);
        let index = self.builder.get(counter);
        body(self, index);
        let (step, end) = (self.int(step.into()), self.int(end as i64));
        let next = self.builder.op(Op::Add, Scalar::I64, &[index, step]);
        self.builder.set(counter, next);
        let again = self.builder.op(Op::Cmp(Cond::Lt), Scalar::Bool, &[next, end]);
        self.builder.branch(again, head, exit);
        self.builder.switch_to(exit);
    }

    pub fn element(&mut self, array: Value, index: Value, scalar: Scalar) -> Value {
        let size = self.int(stored(scalar).bytes());
        let bytes = self.builder.op(Op::Mul, Scalar::I64, &[index, size]);
        self.builder.op(Op::Add, Scalar::I64, &[array, bytes])
    }
}

pub struct Suite<'a> {
    pub target: &'a Target,
    module: Module,
    arrays: HashMap<Vec<Const>, Symbol>,
    expected: Vec<Vec<Expected>>,
}

fn global(name: Symbol, image: Image) -> Global {
    Global { name, linkage: Linkage::Export, bytes: image.bytes.len() as u64, align: 16, read_only: true, image }
}

impl<'a> Suite<'a> {
    pub fn new(target: &'a Target) -> Suite<'a> {
        Suite { target, module: Module::default(), arrays: HashMap::new(), expected: Vec::new() }
    }

    pub fn start(&self, description: String) -> Case {
        let name = Symbol::new(format!("case{}", self.expected.len()));
        let mut builder =
            Builder::new(Function { isa: self.target.isa, source_name: description, ..Function::new(name) });
        let memory = builder.function.objects.push(Object::new("", Storage::Pointee));
        Case { output: builder.param(Scalar::PTR), builder, memory }
    }

    /// The address of an array of these values.
    pub fn array(&mut self, case: &mut Case, values: &[Const]) -> Value {
        let size = stored(values[0].ty()).bytes() as usize;
        let symbol = self.arrays.entry(values.to_vec()).or_insert_with(|| {
            let name = Symbol::new(format!("array{}", self.module.globals.len()));
            let bytes = values.iter().flat_map(|value| value.bits().to_le_bytes().into_iter().take(size)).collect();
            self.module.globals.push(global(name.clone(), Image { bytes, addresses: Vec::new() }));
            name
        });
        let storage = Storage::Static { symbol: symbol.clone(), offset: 0, bytes: (size * values.len()) as u64 };
        let object = case.builder.function.objects.push(Object::new("", storage));
        case.builder.push(InstKind::Base(object), &[], &[Scalar::PTR.into()])[0]
    }

    pub fn finish(&mut self, mut case: Case, expected: Vec<Expected>) {
        case.builder.terminate(Terminator::Return(Vec::new()));
        self.module.functions.push(case.builder.finish());
        self.expected.push(expected);
    }

    pub fn check(mut self) {
        let mut table = Image::default();
        for (function, expected) in self.module.functions.iter().zip(&self.expected) {
            table.addresses.push((table.bytes.len() as u64, function.name.clone(), 0));
            let bytes: i64 = expected.iter().map(|value| value.stored().bytes()).sum();
            table.bytes.extend([0, bytes].into_iter().flat_map(i64::to_le_bytes));
        }
        table.bytes.extend([0; 16]);
        self.module.globals.push(global(Symbol::new("cases"), table));
        let Some(output) = self.target.run(&self.module, MAIN) else { return };
        let (mut output, mut failures) = (&output[..], Vec::new());
        for (function, expected) in self.module.functions.iter().zip(&self.expected) {
            let mut next = |scalar: Scalar| {
                let bytes = output.split_off(..scalar.bytes() as usize).expect("the program wrote every result");
                Const::from_bits(scalar, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)))
            };
            let found: Vec<Const> = expected.iter().map(|value| next(value.stored())).collect();
            if let Some(place) = expected.iter().zip(&found).position(|(expected, &found)| !expected.admits(found)) {
                let (name, expected, found) = (&function.source_name, expected[place], found[place].bits());
                failures.push(format!("{name}: result {place} is {found:x}, not {expected:x?}"));
            }
        }
        assert!(
            failures.is_empty(),
            "{} of {} are wrong:\n{}",
            failures.len(),
            self.expected.len(),
            failures.join("\n")
        );
    }
}
