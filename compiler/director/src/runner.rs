//! Runs a table of passes over one unit, keeping its analyses fresh.

use farro_passes::{Context, Pass, Unit};

/// Returns whether any pass changed the unit.
pub fn run_table<U: Unit>(table: &[&Pass<U>], unit: &mut U, context: &mut Context) -> bool {
    let mut facts = U::Facts::default();
    let mut changed = false;
    for (position, pass) in table.iter().enumerate() {
        if context.settings.only_passes.is_some_and(|names| !names.contains(&pass.name)) {
            continue;
        }
        let mut step = unit.step(pass.name);
        for earlier in pass.after {
            assert!(table[..position].iter().any(|pass| pass.name == *earlier), "the pass must follow {earlier}");
        }
        for &analysis in pass.needs {
            unit.provide(analysis, &mut facts);
        }
        if !(pass.run)(unit, &facts, context) {
            continue;
        }
        (changed, step.has_changed) = (true, true);
        for &analysis in pass.invalidates {
            U::forget(analysis, &mut facts);
        }
        if context.settings.verify
            && let Err(broken_rule) = unit.verify()
        {
            panic!("invalid IR: {broken_rule}\n{unit}");
        }
    }
    changed
}
