//! Plan files: what `--save-plan` writes and `--plan` reads.

use anyhow::{Context, Result, anyhow, ensure};
use farro_director::plan::{Plan, Site, order, site, usual_order};
use farro_ir::high::{Module, StmtKind, walk};
use farro_source::{FileId, Position, Remark, SourceMap, Verdict};
use itertools::Itertools;
use serde::Deserialize;
use std::fmt::Write;
use std::path::{Path, PathBuf};

const TRANSFORMATIONS: [Verdict; 7] = [
    Verdict::Threaded,
    Verdict::Vectorized,
    Verdict::Interchanged,
    Verdict::Fused,
    Verdict::Split,
    Verdict::Tiled,
    Verdict::Unrolled,
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlanFile {
    passes: Option<Vec<String>>,
    #[serde(default, rename = "loop")]
    loops: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// `file:line` or `file:line:column`, with the file as seen from the plan's folder.
    at: String,
    #[serde(default)]
    force: Vec<String>,
    #[serde(default)]
    forbid: Vec<String>,
}

pub fn transformation(name: &str) -> Option<Verdict> {
    TRANSFORMATIONS.into_iter().find(|verdict| verdict.name() == name)
}

fn transformation_names() -> String {
    TRANSFORMATIONS.map(Verdict::name).join(", ")
}

fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}

fn folder_of(plan: &Path) -> PathBuf {
    real_path(plan.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")))
}

/// What the plan at `path` says about `module`. It may speak of other files too.
pub fn read(path: &Path, module: &Module, sources: &SourceMap) -> Result<Plan> {
    let file: PlanFile = toml::from_str(&std::fs::read_to_string(path).context("cannot read it")?)?;
    file.passes.as_deref().map(order).transpose().map_err(|reason| anyhow!("in `passes`: {reason}"))?;
    let mut plan = Plan { passes: file.passes, ..Plan::default() };
    let (folder, paths) = (folder_of(path), sources.files().iter().map(|file| real_path(&file.path)).collect_vec());
    for entry in file.loops.iter().filter(|entry| !entry.force.is_empty() || !entry.forbid.is_empty()) {
        let sites = sites_of(&entry.at, &folder, &paths, module);
        sites.and_then(|sites| entry.add_to(&mut plan, &sites)).with_context(|| format!("at = {:?}", entry.at))?;
    }
    Ok(plan)
}

impl Entry {
    fn add_to(&self, plan: &mut Plan, sites: &[Site]) -> Result<()> {
        let wishes = self.force.iter().map(|name| (name, true)).chain(self.forbid.iter().map(|name| (name, false)));
        for (name, is_forced) in wishes {
            let verdict = transformation(name);
            let verdict = verdict.with_context(|| format!("`{name}` is not one of {}", transformation_names()))?;
            for &site in sites {
                let earlier = plan.demands.insert((site, verdict), is_forced);
                ensure!(earlier != Some(!is_forced), "`{name}` is both forced and forbidden");
            }
        }
        Ok(())
    }
}

fn split_number(text: &str) -> Option<(&str, u32)> {
    text.rsplit_once(':').and_then(|(rest, number)| Some((rest, number.parse().ok()?)))
}

/// An included file has a site for each source that includes it.
fn sites_of(at: &str, folder: &Path, paths: &[PathBuf], module: &Module) -> Result<Vec<Site>> {
    let (rest, last) = split_number(at).context("expected `file:line` or `file:line:column`")?;
    let (name, line, column) = split_number(rest).map_or((rest, last, None), |(name, line)| (name, line, Some(last)));
    let path = real_path(&folder.join(name));
    ensure!(path.exists() || paths.contains(&path), "there is no file {}", path.display());
    let site = |index: usize| {
        let file = FileId(index as u32);
        let column = column.or_else(|| first_loop(module, file, line)).context("no loop starts on that line")?;
        Ok((file, Position { line, column }))
    };
    paths.iter().positions(|known| *known == path).map(site).collect()
}

fn first_loop(module: &Module, file: FileId, line: u32) -> Option<u32> {
    let mut columns = Vec::new();
    for proc in &module.procs {
        walk(&proc.body, &mut |stmt| {
            let is_loop = matches!(stmt.kind, StmtKind::Loop(_) | StmtKind::Repeat(_));
            columns.extend(
                (is_loop && (stmt.span.file, stmt.span.start.line) == (file, line)).then_some(stmt.span.start.column),
            );
        });
    }
    columns.into_iter().min()
}

/// The plan to save at `path`: the demands of `plan`, and an entry to edit for each other loop.
pub fn text(path: &Path, plan: &Plan, remarks: &[Remark], sources: &SourceMap) -> String {
    let passes = plan.passes.as_ref().map_or(usual_order(), |names| names.iter().map(String::as_str).collect());
    let mut text = format!(
        "# Edit this plan, and compile with --plan. `force` and `forbid` take any of\n# {}.\n\npasses = [\n{}]\n",
        transformation_names(),
        passes.iter().map(|name| format!("  {name:?},\n")).join("")
    );
    let folder = folder_of(path);
    let remarks = remarks.iter().filter(|remark| !remark.span.is_generated()).cloned().sorted().collect_vec();
    for remarks in remarks.chunk_by(|a, b| site(a.span) == site(b.span)) {
        let span = remarks[0].span;
        let source = real_path(&sources.file(span.file).path);
        let name = source.strip_prefix(&folder).unwrap_or(&source).display();
        let at = toml::Value::from(format!("{name}:{}:{}", span.start.line, span.start.column));
        let [force, forbid] = [true, false].map(|is_forced| {
            let demanded = TRANSFORMATIONS.into_iter().filter(|&verdict| plan.demand(span, verdict) == Some(is_forced));
            demanded.map(Verdict::name).collect_vec()
        });
        let now = farro_report::merge_remarks(remarks, sources).iter().join(" ").replace(char::is_control, " ");
        _ = write!(text, "\n# {now}\n[[loop]]\nat = {at}\nforce = {force:?}\nforbid = {forbid:?}\n");
    }
    text
}
