//! The mapping inquiries of HPF.

use super::arguments::{Args, as_type};
use crate::Lowerer;
use crate::array::Array;
use crate::section::Section;
use crate::value::{Element, Place, Value};
use farro_abi::mapping::{Question, hpf_ask};
use farro_ir::high::Expr;
use farro_ir::{Cond, Op, Scalar};
use farro_sema::typed::{self, Type};

/// Where the pairs of a question and its output start.
const QUESTIONS: usize = 3;

/// The runtime's answer to the question at `position`.
fn ask(l: &mut Lowerer, args: Args, position: usize) -> (Question, Section) {
    let question = Question::ALL[args[position].as_int().expect("a question is a constant") as usize];
    let array = args.get(0).map(|array| l.array(array)).unwrap_or(Array::single(Expr::from(0), Type::Integer(8)));
    let array = l.in_memory(array);
    let mut inputs = Vec::new();
    for at in (1..QUESTIONS).filter(|&at| args.get(at).is_some()) {
        let (present, input) = (args.is_present(l, at), l.array(&args[at]));
        inputs.push((present.select(input.size(), 0.into()), input));
    }
    let count = l.pin(inputs.iter().fold(0.into(), |count: Expr, (size, _)| count + size.clone()));
    let words = l.dimension_words(&array, count.clone());
    let mut next = Expr::from(3 * array.rank() as i64);
    for (size, input) in inputs {
        l.for_each_index(std::slice::from_ref(&size), |l, index| {
            let (to, value) = (words.at(l, &[next.clone() + index[0].clone()]), input.at(l, &index[..input.rank()]));
            l.store(to, value.index().into());
        });
        next = next + size;
    }
    let put = |l: &mut Lowerer, answers: Expr, room: Expr| {
        let (code, dims) = (Expr::int(Scalar::I32, question as i64), Expr::from(array.rank() as i64));
        let (start, words) = (array.start().address(), words.start().address());
        let args = vec![l.source_place(), code, start, words, dims, count.clone(), answers, room];
        l.ask(hpf_ask::ENTRY, args)
    };
    let length = put(l, 0.into(), 0.into());
    let answers = l.temporary_array(Element::of(Type::Integer(8)), std::slice::from_ref(&length));
    put(l, answers.start().address(), length);
    (question, answers)
}

fn store(l: &mut Lowerer, question: Question, to: Place, answer: Expr) {
    match to.element.ty {
        Type::Character(_) => {
            for (code, name) in (0_i64..).zip(question.names()) {
                l.when(answer.clone().compare(Cond::Eq, code), |l| {
                    let (bytes, ty) = (name.as_bytes().into(), Type::Character(1));
                    let at = l.stored_constant(&typed::Constant::Character(bytes), ty);
                    l.store(
                        to.clone(),
                        Value::Stored(Place { at, element: Element::text(ty, (name.len() as i64).into()) }),
                    );
                });
            }
        }
        ty => l.store(to, as_type(answer, ty)),
    }
}

pub fn subroutine(l: &mut Lowerer, args: Args) {
    for position in (QUESTIONS..args.0.len()).step_by(2) {
        args.with(l, position + 1, |l, output| {
            let ((question, answers), output) = (ask(l, args, position), l.section(output));
            let count = l.pin(answers.size().binary(Op::Min, output.size()));
            l.for_each_index(&[count], |l, index| {
                let (to, answer) = (output.at(l, &index[..output.rank()]), answers.at(l, index).load().index());
                store(l, question, to, answer);
            });
        });
    }
}

pub fn function(l: &mut Lowerer, args: Args, result: &typed::Expr) -> Array {
    let ((_, answers), ty) = (ask(l, args, QUESTIONS), result.ty);
    let extents = if result.rank() == 0 { Vec::new() } else { answers.extents() };
    Array::computed(Element::of(ty), extents, move |l, index| {
        as_type(answers.at(l, &[index.first().cloned().unwrap_or(0.into())]).load().index(), ty)
    })
}
