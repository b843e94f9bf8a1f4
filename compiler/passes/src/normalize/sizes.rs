//! Gives a small automatic array a fixed size, once that has turned out to be a constant.

use farro_ir::Storage;
use farro_ir::high::{Proc, StmtKind, walk};
use std::collections::BTreeMap;

pub const SIZES: crate::Pass<Proc> = super::pass("sizes", |proc, _, _| run(proc));

/// It then lies on the machine's stack, even in a deep recursion.
const MOST_BYTES: i64 = 2048;

fn run(proc: &mut Proc) -> bool {
    let mut sizes = BTreeMap::new();
    walk(&proc.body, &mut |stmt| match &stmt.kind {
        StmtKind::Reserve { object, bytes } if proc.objects[*object].storage == (Storage::Local { bytes: None }) => {
            let own = bytes.as_int().filter(|bytes| (1..=MOST_BYTES).contains(bytes));
            sizes.entry(*object).and_modify(|size| *size = own.filter(|_| *size == own)).or_insert(own);
        }
        _ => {}
    });
    sizes.retain(|_, size| size.is_some());
    for (&object, size) in &sizes {
        proc.objects[object].storage = Storage::Local { bytes: size.map(|bytes| bytes as u64) };
    }
    !sizes.is_empty()
}
