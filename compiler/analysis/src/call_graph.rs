//! Which procedures and globals refer to which, and an order that puts callees first.

use farro_ir::high::{Call, Callee, Expr, Module, Proc, Stmt, StmtKind};
use farro_ir::{Linkage, Storage, Symbol};
use rustc_hash::FxHashMap;

/// How one procedure is used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub call_sites: usize,
    /// It is called from a loop, perhaps through other procedures.
    pub in_loop: bool,
    /// It is internal, and every use is a direct call that matches its signature, from a higher level or from itself.
    pub callers_known: bool,
}

pub struct CallGraph {
    /// Positions of procedures in the module. Each refers only to those of earlier levels, but for recursion.
    pub levels: Vec<Vec<usize>>,
    /// By position in the module.
    pub usage: Vec<Usage>,
    /// Procedures come first, then globals.
    nodes: FxHashMap<Symbol, usize>,
    reachable: Vec<bool>,
}

/// Whether `call` passes and expects what `callee` declares.
pub fn matches_signature(call: &Call, callee: &Proc) -> bool {
    call.args.iter().map(|arg| arg.value.ty()).eq(callee.params.iter().map(|param| param.ty))
        && (call.results.is_empty() || call.results.iter().map(|var| var.ty).eq(callee.results.iter().copied()))
}

#[derive(Clone, Copy)]
enum Mention<'a> {
    Call { call: &'a Call, in_loop: bool },
    Address,
}

/// Visits every symbol that `proc` names.
pub fn for_each_symbol<'a>(proc: &'a Proc, visit: &mut impl FnMut(&'a Symbol)) {
    for_each_mention(proc, &mut |symbol, _| visit(symbol));
}

fn for_each_mention<'a>(proc: &'a Proc, visit: &mut impl FnMut(&'a Symbol, Mention<'a>)) {
    for object in proc.objects.values() {
        if let Storage::Static { symbol, .. } = &object.storage {
            visit(symbol, Mention::Address);
        }
    }
    scan(&proc.body, false, visit);
}

fn scan<'a>(block: &'a [Stmt], in_loop: bool, visit: &mut impl FnMut(&'a Symbol, Mention<'a>)) {
    for stmt in block {
        if let StmtKind::Call(call @ Call { callee: Callee::Direct(symbol), .. }) = &stmt.kind {
            visit(symbol, Mention::Call { call, in_loop });
        }
        for expr in stmt.exprs() {
            expr.walk(&mut |node| {
                if let Expr::Function(symbol) = node {
                    visit(symbol, Mention::Address);
                }
            });
        }
        let in_loop = in_loop || matches!(stmt.kind, StmtKind::Loop(_) | StmtKind::Repeat(_));
        stmt.blocks().into_iter().for_each(|inner| scan(inner, in_loop, visit));
    }
}

impl CallGraph {
    pub fn of(module: &Module) -> CallGraph {
        let procs = module.procs.iter().map(|proc| (&proc.name, proc.linkage));
        let (names, linkages): (Vec<_>, Vec<_>) =
            procs.chain(module.globals.iter().map(|it| (&it.name, it.linkage))).unzip();
        let nodes: FxHashMap<Symbol, usize> = names.into_iter().cloned().zip(0..).collect();
        let internal = linkages.iter().map(|&linkage| linkage == Linkage::Internal);
        let mut usage: Vec<Usage> = internal.map(|callers_known| Usage { callers_known, ..Usage::default() }).collect();
        let mut edges = vec![Vec::new(); usage.len()];
        let mut add = |from: usize, symbol: &Symbol, mention: Mention| {
            let Some(&to) = nodes.get(symbol) else { return };
            edges[from].push(to);
            match mention {
                Mention::Call { call, in_loop } => {
                    usage[to].call_sites += 1;
                    usage[to].in_loop |= in_loop;
                    usage[to].callers_known &=
                        module.procs.get(to).is_some_and(|callee| matches_signature(call, callee));
                }
                Mention::Address => usage[to].callers_known = false,
            }
        };
        for (from, proc) in module.procs.iter().enumerate() {
            for_each_mention(proc, &mut |symbol, mention| add(from, symbol, mention));
        }
        for (from, global) in (module.procs.len()..).zip(&module.globals) {
            global.image.addresses.iter().for_each(|(_, symbol, _)| add(from, symbol, Mention::Address));
        }

        let mut search = Search { edges: &edges, seen: vec![false; edges.len()], order: Vec::new() };
        (0..edges.len()).filter(|&node| linkages[node] != Linkage::Internal).for_each(|root| search.visit(root));
        let reachable = search.seen.clone();
        (0..edges.len()).for_each(|root| search.visit(root));

        let (mut depths, mut levels) = (vec![None; edges.len()], Vec::<Vec<usize>>::new());
        for &node in &search.order {
            edges[node].iter().for_each(|&to| usage[to].callers_known &= to == node || depths[to].is_some());
            let depth = edges[node].iter().filter_map(|&to| depths[to]).max().map_or(0, |deepest: usize| deepest + 1);
            depths[node] = Some(depth);
            levels.resize_with(levels.len().max(depth + 1), Vec::new);
            levels[depth].extend((node < module.procs.len()).then_some(node));
        }
        for &node in search.order.iter().rev() {
            if usage[node].in_loop {
                edges[node].iter().for_each(|&to| usage[to].in_loop = true);
            }
        }
        CallGraph { levels, usage, nodes, reachable }
    }

    /// Whether code outside the module can lead to `symbol`.
    pub fn is_reachable(&self, symbol: &Symbol) -> bool {
        self.nodes.get(symbol).is_none_or(|&node| self.reachable[node])
    }
}

/// A depth-first search that lists each node after those that it leads to.
struct Search<'a> {
    edges: &'a [Vec<usize>],
    seen: Vec<bool>,
    order: Vec<usize>,
}

impl Search<'_> {
    fn visit(&mut self, root: usize) {
        let mut path = Vec::new();
        let mut next = Some(root);
        loop {
            if let Some(node) = next.filter(|&node| !std::mem::replace(&mut self.seen[node], true)) {
                path.push((node, self.edges[node].iter()));
            }
            let Some((node, rest)) = path.last_mut() else { return };
            next = rest.next().copied();
            if next.is_none() {
                self.order.push(*node);
                path.pop();
            }
        }
    }
}
