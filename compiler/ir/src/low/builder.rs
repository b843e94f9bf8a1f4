//! Builds a function one instruction at a time, with mutable variables in place of block parameters.

use super::{Block, BlockId, Function, Inst, InstKind, Substitution, Terminator, Value, Values, Variable, Variables};
use crate::{Const, Op, Type};
use farro_source::Span;

pub struct Builder {
    pub function: Function,
    /// Given to new instructions.
    pub span: Span,
    /// `None` after a terminator.
    current: Option<BlockId>,
    variables: Variables,
}

impl Builder {
    /// Starts at the entry of `function`, which has no blocks yet.
    pub fn new(function: Function) -> Builder {
        let mut builder = Builder { span: function.span, function, current: None, variables: Variables::default() };
        builder.current_block();
        builder
    }

    /// Adds a parameter to the function.
    pub fn param(&mut self, ty: impl Into<Type>) -> Value {
        self.function.add_param(self.function.entry(), ty.into())
    }

    pub fn new_block(&mut self) -> BlockId {
        self.function.blocks.push(Block::default())
    }

    /// Appends `block` to the layout, and emits into it from now on.
    pub fn switch_to(&mut self, block: BlockId) {
        self.function.layout.push(block);
        self.current = Some(block);
    }

    /// The block being filled. After a terminator, that is a new one which nothing reaches.
    pub fn current_block(&mut self) -> BlockId {
        self.current.unwrap_or_else(|| {
            let block = self.new_block();
            self.switch_to(block);
            block
        })
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        if let Some(block) = self.current.take() {
            self.function.blocks[block].terminator = terminator;
        }
    }

    pub fn jump(&mut self, to: BlockId) {
        self.terminate(Terminator::Jump(to.into()));
    }

    pub fn branch(&mut self, condition: Value, then: BlockId, otherwise: BlockId) {
        self.terminate(Terminator::Branch { condition, then: then.into(), otherwise: otherwise.into() });
    }

    pub fn push(&mut self, kind: InstKind, args: &[Value], results: &[Type]) -> Values {
        let results: Values = results.iter().map(|&ty| self.function.values.push(ty)).collect();
        let inst = Inst { kind, args: args.into(), results: results.clone(), span: self.span };
        let block = self.current_block();
        self.function.blocks[block].insts.push(inst);
        results
    }

    pub fn op(&mut self, op: Op, ty: impl Into<Type>, args: &[Value]) -> Value {
        self.push(InstKind::Op(op), args, &[ty.into()])[0]
    }

    pub fn constant(&mut self, constant: Const, lanes: u8) -> Value {
        self.push(InstKind::Const(constant), &[], &[constant.ty().by(lanes)])[0]
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.function.values[value]
    }

    /// A variable that holds zero until it is set.
    pub fn declare(&mut self, ty: impl Into<Type>) -> Variable {
        self.variables.declare(ty.into())
    }

    pub fn get(&mut self, variable: Variable) -> Value {
        let block = self.current_block();
        self.variables.get(&mut self.function.values, block, variable)
    }

    pub fn set(&mut self, variable: Variable, value: Value) {
        let block = self.current_block();
        self.variables.set(block, variable, value);
    }

    /// The function in SSA form, without its unreachable blocks.
    pub fn finish(mut self) -> Function {
        self.variables.resolve(&mut self.function, Substitution::default());
        self.function
    }
}
