//! Turns a whole program into one that runs on the ranks of an MPI job. `farro_abi::dist` gives the model.
//!
//! A procedure that has anything to do about ranks gets a *twin* that does it. The original stays as it is: it serves a
//! job of one rank, and the calls inside shared loops.

mod assertions;
mod classes;
mod copies;
mod emit;
mod estimate;
mod explain;
mod faces;
mod inspect;
mod mappings;
mod needs;
mod nests;
pub(crate) mod panel;
mod pieces;
mod program;
mod roles;
mod share;
mod staging;
mod stops;
mod tasks;
mod touches;
mod twin;

pub use assertions::PASS as IDLE_ASSERTIONS;
pub use faces::PASS as FACES;
pub use mappings::{Format, Mapping, mappings};
pub use staging::{description, is_over_pieces, lend_queue, may_wait_with_stages};
pub use stops::PASS as LATE_STOPS;

use crate::Settings;
use crate::loops::Writer;
use crate::normalize::tree::{rewrite_upwards, walk_exprs_mut};
use emit::{Emitter, call};
use estimate::least_work;
use farro_abi::dist;
use farro_abi::threads::vector_level;
use farro_analysis::call_graph::CallGraph;
use farro_analysis::poly::Poly;
use farro_ir::high::{Arg, Call, Callee, Expr, Module, Proc, Ref, StmtKind, Var, walk_mut};
use farro_ir::{Cond, Effect, Linkage, Object, Scalar, Storage, Symbol};
use farro_source::{Remark, Verdict};
use program::{Decisions, Program};
use roles::Role;
use rustc_hash::FxHashMap;

fn twin_name(name: &Symbol) -> Symbol {
    Symbol::new(format!("{name}.ranks"))
}

/// The twins are made from `prepared`, a copy of `module`. Returns what became of each loop. Unless the module is
/// optimized, only the leader runs it.
pub fn spread(module: &mut Module, mut prepared: Module, settings: &Settings) -> Vec<Remark> {
    let preparations = prepare(&mut prepared, settings);
    let (program, mut remarks) = (Program::of(&prepared), Vec::new());
    let (mut passes_messages, mut starts_mpi, mut sees_mappings) = (None, false, false);
    for proc in &module.procs {
        program::for_each_call(&proc.body, |call, span| {
            let role = program.roles.of(call);
            passes_messages = passes_messages.or((role == Role::Mpi).then_some(span));
            starts_mpi |=
                matches!(&call.callee, Callee::Direct(name) if name.as_str().to_lowercase().starts_with("mpi_init"));
            sees_mappings |= matches!(role, Role::Local | Role::Inquiry);
        });
    }
    // Local procedures may pass messages within the job.
    let passes_messages = passes_messages.filter(|_| starts_mpi || !sees_mappings);
    let main = program.roles.position(&Symbol::new("main")).filter(|_| passes_messages.is_none());
    remarks.extend(passes_messages.map(|span| {
        Remark::new(span, Verdict::Replicated, "the program calls MPI itself, so every rank runs it as written")
    }));
    let obstacle = program.obstacle().filter(|_| main.is_some() && settings.optimize);
    let mut twins = Vec::new();
    let mut enrolment = None;
    if main.is_some() && settings.optimize && obstacle.is_none() {
        let (decisions, sites) = (decide(&program, preparations, settings), Default::default());
        let emitter = |at| Emitter { program: &program, decisions: &decisions, at, sites: &sites };
        for at in (0..module.procs.len()).filter(|&at| decisions.has_twin[at]) {
            twins.push((at, program.roles.is_address_taken[at], twin::write(emitter(at), settings, &mut remarks)));
        }
        enrolment = main.map(|main| enrol_statics(emitter(main)));
    }
    remarks.extend(
        obstacle.map(|(span, reason)| {
            Remark::new(span, Verdict::Serial, format!("the program runs on one rank: {reason}"))
        }),
    );

    module.procs.iter_mut().chain(twins.iter_mut().map(|(.., twin)| twin)).for_each(agree_on_processor);
    for proc in &mut module.procs {
        rewrite_upwards(&mut proc.body, &mut |stmt, out| match &stmt.kind {
            StmtKind::Call(call) if roles::is_mapping(call) => {}
            _ => out.push(stmt),
        });
    }
    let entries: Vec<Proc> =
        twins.iter().filter(|(_, is_taken, _)| *is_taken).map(|&(at, ..)| entry(&module.procs[at])).collect();
    module.procs.extend(twins.into_iter().map(|(.., twin)| twin));
    redirect_addresses(module, &entries);
    module.procs.extend(entries);
    if let Some(main) = main {
        start(module, main, enrolment, sees_mappings, settings);
    }
    remarks
}

/// All ranks must pick the same one of the user's alternative routines, since those may differ in their results.
fn agree_on_processor(proc: &mut Proc) {
    walk_mut(&mut proc.body, &mut |stmt| match &mut stmt.kind {
        StmtKind::Call(Call { callee: Callee::Direct(symbol), .. })
            if symbol.as_str() == vector_level::ENTRY.symbol =>
        {
            *symbol = Symbol::new(dist::dist_vector_level::ENTRY.symbol);
        }
        _ => {}
    });
}

/// A procedure that makes the static blocks known.
fn enrol_statics(emitter: Emitter) -> Proc {
    let span = emitter.program.module.procs[emitter.at].span;
    let mut proc = Proc::new(Symbol::new("main.statics"), Linkage::Internal, span);
    let mut writer = Writer::new(&mut proc, span);
    let writable = emitter.program.module.globals.iter().filter(|global| !global.read_only);
    for (global, part) in writable
        .flat_map(|it| emitter.program.classes.statics.get(&it.name).into_iter().flatten().map(move |part| (it, part)))
    {
        let (class, bytes) = (emitter.program.classes.of_static(part), part.bytes.end - part.bytes.start);
        if emitter.decisions.enrolled.contains_key(&class) {
            let storage = Storage::Static { symbol: global.name.clone(), offset: part.bytes.start, bytes };
            let object = writer.proc.objects.push(Object::new("", storage));
            emitter.enrol(Some(class), Ref::start(object).address(), (bytes as i64).into(), &mut writer);
        }
    }
    proc.body = writer.block;
    proc
}

/// An empty procedure with the signature of `like`.
fn shell(like: &Proc, name: Symbol, linkage: Linkage) -> Proc {
    let mut proc = Proc {
        source_name: like.source_name.clone(),
        results: like.results.clone(),
        ..Proc::new(name, linkage, like.span)
    };
    proc.params = like.params.iter().map(|param| proc.temp(param.ty)).collect();
    proc
}

/// Passes the procedure's own arguments on to `callee`, and returns what that does.
fn hand_over(callee: Symbol, writer: &mut Writer) {
    let args = writer.proc.params.iter().map(|&param| Arg { value: param.into(), writable: true }).collect();
    let results: Vec<_> = writer.proc.results.clone().into_iter().map(|ty| writer.proc.temp(ty)).collect();
    writer.push(StmtKind::Call(Call::new(Callee::Direct(callee), args, results.clone(), Effect::Anything)));
    writer.push(StmtKind::Return(results.into_iter().map(Expr::from).collect()));
}

fn entry_name(name: &Symbol) -> Symbol {
    Symbol::new(format!("{name}.either"))
}

/// What the address of a procedure with a twin leads to.
fn entry(original: &Proc) -> Proc {
    let mut proc = shell(original, entry_name(&original.name), Linkage::Internal);
    let mut writer = Writer::new(&mut proc, original.span);
    let is_in_step = call(&mut writer, dist::dist_is_in_step::ENTRY, Vec::new(), &[]);
    writer.when(is_in_step.compare(Cond::Ne, Expr::int(Scalar::I32, 0)), |writer| {
        hand_over(twin_name(&original.name), writer)
    });
    hand_over(original.name.clone(), &mut writer);
    proc.body = writer.block;
    proc
}

fn redirect_addresses(module: &mut Module, entries: &[Proc]) {
    let names: rustc_hash::FxHashSet<&Symbol> = entries.iter().map(|entry| &entry.name).collect();
    let redirect = |symbol: &mut Symbol| {
        if let Some(&entry) = names.get(&entry_name(symbol)) {
            *symbol = entry.clone();
        }
    };
    module
        .globals
        .iter_mut()
        .flat_map(|global| &mut global.image.addresses)
        .for_each(|(_, symbol, _)| redirect(symbol));
    for proc in &mut module.procs {
        walk_exprs_mut(&mut proc.body, &mut |expr| {
            if let Expr::Function(symbol) = expr {
                redirect(symbol);
            }
        });
    }
}

/// Puts a `main` in front of the old one that joins the job. Without an `enrolment`, all ranks but the leader then leave.
fn start(module: &mut Module, main: usize, enrolment: Option<Proc>, sees_mappings: bool, settings: &Settings) {
    let (old, alone) = (&mut module.procs[main], Symbol::new("main.alone"));
    let name = std::mem::replace(&mut old.name, alone.clone());
    let mut proc = shell(old, name.clone(), old.linkage);
    old.linkage = Linkage::Internal;
    let mut writer = Writer::new(&mut proc, old.span);
    let args = vec![estimate::describe_machine(settings, &mut writer), i64::from(sees_mappings).into()];
    let has_job = call(&mut writer, dist::dist_start::ENTRY, args, &[]);
    writer.when(has_job.compare(Cond::Ne, Expr::int(Scalar::I32, 0)), |writer| match &enrolment {
        Some(statics) => {
            writer.push(StmtKind::Call(Call::new(
                Callee::Direct(statics.name.clone()),
                Vec::new(),
                Vec::new(),
                Effect::Anything,
            )));
            hand_over(twin_name(&name), writer);
        }
        None => _ = call(writer, dist::dist_finish::ENTRY, Vec::new(), &[]),
    });
    hand_over(alone, &mut writer);
    proc.body = writer.block;
    module.procs.extend(enrolment.into_iter().chain([proc]));
}

/// What is added to a procedure before the program is analysed.
struct Preparation {
    /// For the search for nests.
    spare: [Var; dist::MOST_AXES + 1],
    tasks: FxHashMap<Var, tasks::Tasks>,
}

fn prepare(module: &mut Module, settings: &Settings) -> Vec<Preparation> {
    let prepare = |proc: &mut Proc| Preparation {
        spare: std::array::from_fn(|_| proc.temp(Scalar::I64)),
        tasks: if settings.optimize { tasks::as_loops(proc, settings) } else { Default::default() },
    };
    module.procs.iter_mut().map(prepare).collect()
}

fn decide(program: &Program, preparations: Vec<Preparation>, settings: &Settings) -> Decisions {
    let usage = CallGraph::of(program.module).usage;
    let find = |(at, Preparation { spare, tasks })| {
        let mut nests = nests::find(program, at, spare, usage[at].in_loop, settings);
        for (index, tasks) in tasks {
            nests.entry(index).and_modify(|nest| (nest.work, nest.tasks) = (Poly::of(&tasks.work), tasks.spans));
        }
        nests
    };
    program.decide(preparations.into_iter().enumerate().map(find).collect(), least_work(settings))
}
