//! Translates blocks, memory accesses and calls into Cranelift's IR.

use crate::Error;
use crate::code::{FrameSlot, MAX_FRAME_BYTES, Place, frame_too_large};
use crate::definitions::Definitions;
use crate::legalize::Legal;
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, MemFlagsData, types};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use farro_ir::low::{Access, BlockId, Cfg, Edge, Function, Inst, InstKind, Terminator, Value};
use farro_ir::{ObjectId, Scalar, Symbol, Type};
use farro_source::Span;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Cranelift aligns no stack slot further than this.
const STACK_ALIGN: u64 = 16;
/// Aligning further ties up a register, which descriptors and short strings do not repay.
const LINE_ALIGNED_FROM: u64 = 512;

pub struct Translation {
    pub function: ir::Function,
    /// By external name.
    pub symbols: Vec<Symbol>,
    /// By source location.
    pub spans: Vec<Span>,
    /// The local that describes the variables, and its place in its slot.
    pub record: Option<(ObjectId, ir::StackSlot, FrameSlot)>,
}

pub(super) struct Translator<'a> {
    pub source: &'a Function,
    pub definitions: &'a Definitions,
    pub builder: FunctionBuilder<'a>,
    pub is_x86: bool,
    cfg: &'a Cfg,
    values: SecondaryMap<Value, PackedOption<ir::Value>>,
    blocks: SecondaryMap<BlockId, PackedOption<ir::Block>>,
    slots: SecondaryMap<ObjectId, PackedOption<ir::StackSlot>>,
    frame_bytes: u64,
    record: Option<(ObjectId, ir::StackSlot, FrameSlot)>,
    signatures: FxHashMap<ir::Signature, ir::SigRef>,
    names: FxHashMap<Symbol, ir::UserExternalNameRef>,
    symbols: Vec<Symbol>,
    spans: Vec<Span>,
}

pub fn translate(legal: &Legal, target: &dyn TargetIsa) -> Result<Translation, Error> {
    let source = &legal.function;
    let params = source.blocks[source.entry()].params.iter().map(|&param| source.values[param]);
    let name = ir::UserFuncName::testcase(source.name.as_str());
    let mut function = ir::Function::with_name_signature(name, signature(params, source.results.iter().copied()));
    let mut context = FunctionBuilderContext::new();
    let mut translator = Translator {
        source,
        definitions: &legal.definitions,
        builder: FunctionBuilder::new(&mut function, &mut context),
        is_x86: super::is_x86(target),
        cfg: &legal.cfg,
        values: SecondaryMap::with_capacity(source.values.len()),
        blocks: SecondaryMap::new(),
        slots: SecondaryMap::new(),
        frame_bytes: 0,
        record: None,
        signatures: FxHashMap::default(),
        names: FxHashMap::default(),
        symbols: Vec::new(),
        spans: Vec::new(),
    };
    source.layout.iter().for_each(|&block| translator.declare_block(block));
    legal.cfg.order.iter().for_each(|&block| translator.fill_block(block));
    let Translator { symbols, spans, frame_bytes, record, .. } = translator;
    if frame_bytes > MAX_FRAME_BYTES {
        Err(frame_too_large())
    } else {
        Ok(Translation { function, symbols, spans, record })
    }
}

pub(super) fn scalar_type(scalar: Scalar) -> ir::Type {
    match scalar {
        Scalar::Bool | Scalar::I8 => types::I8,
        Scalar::I16 => types::I16,
        Scalar::I32 => types::I32,
        Scalar::I64 => types::I64,
        Scalar::I128 => types::I128,
        Scalar::F32 => types::F32,
        Scalar::F64 => types::F64,
        Scalar::F128 => types::F128,
    }
}

/// Every vector fills a register: a mask has lanes of all ones or all zeros, and two 32-bit lanes are held twice over.
pub(super) fn register_type(ty: Type) -> ir::Type {
    match ty.scalar {
        _ if !ty.is_vector() => scalar_type(ty.scalar),
        Scalar::Bool if ty.lanes == 2 => types::I64X2,
        Scalar::Bool | Scalar::I8 | Scalar::I16 | Scalar::I32 => types::I32X4,
        Scalar::F32 => types::F32X4,
        Scalar::F64 => types::F64X2,
        _ => types::I64X2,
    }
}

pub(super) fn is_doubled(ty: Type) -> bool {
    ty.lanes == 2 && ty.scalar.bytes() == 4
}

fn signature(params: impl Iterator<Item = Type>, results: impl Iterator<Item = Type>) -> ir::Signature {
    let param = |ty: Type| match AbiParam::new(register_type(ty)) {
        param if ty.scalar.bytes() < 4 => param.sext(),
        param => param,
    };
    let (mut params, mut returns): (Vec<_>, Vec<_>) = (params.map(param).collect(), results.map(param).collect());
    if returns == [AbiParam::new(types::I64); farro_ir::RESULTS_IN_MEMORY] {
        params[0].purpose = ir::ArgumentPurpose::StructReturn;
        returns.clear();
    }
    ir::Signature { params, returns, call_conv: CallConv::SystemV }
}

impl Translator<'_> {
    pub fn value(&self, value: Value) -> ir::Value {
        self.values[value].expect("a value is defined before it is used")
    }

    pub fn ty(&self, value: Value) -> Type {
        self.source.values[value]
    }

    fn values(&self, values: &[Value]) -> SmallVec<[ir::Value; 8]> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn declare_block(&mut self, id: BlockId) {
        let block = self.builder.create_block();
        self.blocks[id] = block.into();
        let source = &self.source.blocks[id];
        for &param in &source.params {
            self.values[param] = self.builder.append_block_param(block, register_type(self.ty(param))).into();
        }
        if (source.cold || source.terminator == Terminator::Unreachable) && id != self.source.entry() {
            self.builder.set_cold_block(block);
        }
    }

    fn fill_block(&mut self, id: BlockId) {
        self.builder.switch_to_block(self.blocks[id].unwrap());
        let block = &self.source.blocks[id];
        self.builder.set_srcloc(ir::SourceLoc::default());
        for inst in &block.insts {
            if !inst.span.is_generated() {
                if self.spans.last() != Some(&inst.span) {
                    self.spans.push(inst.span);
                }
                self.builder.set_srcloc(ir::SourceLoc::new(self.spans.len() as u32 - 1));
            }
            self.inst(inst);
        }
        self.terminator(id, &block.terminator);
    }

    fn inst(&mut self, inst: &Inst) {
        let args = &inst.args[..];
        let result = match inst.kind {
            InstKind::Const(constant) => self.constant(constant, self.ty(inst.results[0])),
            InstKind::Op(op) => self.op(op, self.ty(inst.results[0]), args),
            InstKind::Base(object) => self.base(object),
            InstKind::Function(ref symbol) => self.symbol_address(symbol),
            InstKind::Load(access) => self.load(access, self.ty(inst.results[0]), args[0]),
            InstKind::Store(access) => return self.store(access, args[0], args[1]),
            InstKind::Call { ref callee, .. } => return self.call(callee.as_ref(), args, &inst.results),
            InstKind::Prefetch => return,
            InstKind::Shuffle(_) => unreachable!("only wide kernels have shuffles"),
        };
        self.values[inst.results[0]] = result.into();
    }

    fn name(&mut self, symbol: &Symbol) -> ir::ExternalName {
        ir::ExternalName::User(*self.names.entry(symbol.clone()).or_insert_with(|| {
            self.symbols.push(symbol.clone());
            self.builder
                .func
                .declare_imported_user_function(ir::UserExternalName::new(0, self.symbols.len() as u32 - 1))
        }))
    }

    fn symbol_address(&mut self, symbol: &Symbol) -> ir::Value {
        let name = self.name(symbol);
        let data = ir::GlobalValueData::Symbol { name, offset: 0.into(), colocated: false, tls: false };
        let global = self.builder.create_global_value(data);
        self.builder.ins().symbol_value(types::I64, global)
    }

    fn base(&mut self, object: ObjectId) -> ir::Value {
        match Place::of(&self.source.objects, object) {
            Place::Static { symbol, offset } => {
                let address = self.symbol_address(symbol);
                if offset == 0 { address } else { self.builder.ins().iadd_imm_s(address, offset) }
            }
            Place::Stack { bytes } => {
                let align = if bytes >= LINE_ALIGNED_FROM { 64 } else { STACK_ALIGN };
                let slack = align - STACK_ALIGN;
                let slot = self.slots[object].expand().unwrap_or_else(|| {
                    let bytes = bytes.min(MAX_FRAME_BYTES + 1) + slack;
                    self.frame_bytes += bytes;
                    let kind = ir::StackSlotKind::ExplicitSlot;
                    self.builder.create_sized_stack_slot(ir::StackSlotData::new(kind, bytes as u32, 4))
                });
                self.slots[object] = slot.into();
                if self.source.objects[object].describes.is_some() {
                    self.record = Some((object, slot, FrameSlot { offset: slack as i64, align }));
                }
                let address = self.builder.ins().stack_addr(types::I64, slot, slack as i32);
                if slack == 0 { address } else { self.builder.ins().band_imm_s(address, -(align as i64)) }
            }
        }
    }

    /// Cranelift drops an unused load unless it may trap.
    fn flags(&self, access: Access) -> MemFlagsData {
        if self.source.objects[access.object].volatile {
            MemFlagsData::new()
        } else {
            MemFlagsData::new().with_notrap()
        }
    }

    fn load(&mut self, access: Access, ty: Type, address: Value) -> ir::Value {
        let (flags, address) = (self.flags(access), self.value(address));
        if ty == Scalar::I8.into() {
            // A later zero extension then costs nothing.
            let word = self.builder.ins().uload8(types::I32, flags, address, access.offset);
            return self.builder.ins().ireduce(types::I8, word);
        }
        if !is_doubled(ty) {
            return self.builder.ins().load(register_type(ty), flags, address, access.offset);
        }
        let both = self.builder.ins().load(types::F64, flags, address, access.offset);
        let doubled = self.builder.ins().splat(types::F64X2, both);
        self.reinterpret(register_type(ty), doubled)
    }

    fn store(&mut self, access: Access, address: Value, value: Value) {
        let (flags, address, mut stored) = (self.flags(access), self.value(address), self.value(value));
        if is_doubled(self.ty(value)) {
            let doubled = self.reinterpret(types::F64X2, stored);
            stored = self.builder.ins().extractlane(doubled, 0);
        }
        self.builder.ins().store(flags, stored, address, access.offset);
    }

    fn call(&mut self, callee: Option<&Symbol>, operands: &[Value], results: &[Value]) {
        let args = &operands[..operands.len() - usize::from(callee.is_none())];
        let signature = signature(args.iter().map(|&arg| self.ty(arg)), results.iter().map(|&value| self.ty(value)));
        let signature =
            *self.signatures.entry(signature).or_insert_with_key(|s| self.builder.import_signature(s.clone()));
        let values = self.values(operands);
        let call = match callee {
            Some(symbol) => {
                let name = self.name(symbol);
                let data = ir::ExtFuncData { name, signature, colocated: true, patchable: false };
                let callee = self.builder.import_function(data);
                self.builder.ins().call(callee, &values)
            }
            None => self.builder.ins().call_indirect(signature, values[args.len()], &values[..args.len()]),
        };
        // A struct in memory has no results but its address.
        let returned = self.builder.inst_results(call).iter().chain(values.first().into_iter().cycle());
        for (&result, &value) in results.iter().zip(returned) {
            self.values[result] = value.into();
        }
    }

    fn edge(&self, edge: &Edge) -> (ir::Block, SmallVec<[ir::BlockArg; 8]>) {
        (self.blocks[edge.to].unwrap(), edge.args.iter().map(|&arg| self.value(arg).into()).collect())
    }

    fn block_call(&mut self, edge: &Edge) -> ir::BlockCall {
        let (block, args) = self.edge(edge);
        self.builder.func.dfg.block_call(block, &args)
    }

    /// Cranelift puts the moves of an edge right after its branch, so the likely way, to `near`, would have to jump over
    /// them. In a block of their own they lie out of that way.
    fn needs_detour(&self, from: BlockId, far: BlockId, near: BlockId) -> bool {
        let [source, target] = [from, far].map(|block| &self.source.blocks[block]);
        self.blocks[from].unwrap() < self.blocks[near].unwrap()
            && self.cfg.predecessors(far).len() > 1
            && !(source.cold || target.cold || target.terminator == Terminator::Unreachable)
    }

    fn terminator(&mut self, id: BlockId, terminator: &Terminator) {
        match terminator {
            Terminator::Jump(edge) => {
                let (block, args) = self.edge(edge);
                self.builder.ins().jump(block, &args)
            }
            Terminator::Branch { condition, then, otherwise } => {
                // Cranelift lays out the second successor first. Blocks are numbered in our own layout's order.
                let is_swapped = self.blocks[then.to].unwrap() < self.blocks[otherwise.to].unwrap();
                let (then, otherwise) = if is_swapped { (otherwise, then) } else { (then, otherwise) };
                let needs_detour = self.needs_detour(id, then.to, otherwise.to);
                let (condition, then, otherwise) =
                    (self.condition(*condition, is_swapped), self.edge(then), self.edge(otherwise));
                if needs_detour {
                    let detour = self.builder.create_block();
                    self.builder.ins().brif(condition, detour, &[], otherwise.0, &otherwise.1);
                    self.builder.switch_to_block(detour);
                    self.builder.ins().jump(then.0, &then.1)
                } else {
                    self.builder.ins().brif(condition, then.0, &then.1, otherwise.0, &otherwise.1)
                }
            }
            Terminator::Table { index, cases, default } => {
                let cases: Vec<_> = cases.iter().map(|case| self.block_call(case)).collect();
                let (index, default) = (self.value(*index), self.block_call(default));
                let table = self.builder.create_jump_table(ir::JumpTableData::new(default, &cases));
                self.builder.ins().br_table(index, table)
            }
            Terminator::Return(values) => {
                let values = self.values(&values[..self.builder.func.signature.returns.len()]);
                self.builder.ins().return_(&values)
            }
            Terminator::Unreachable => self.builder.ins().trap(ir::TrapCode::unwrap_user(1)),
        };
    }
}
