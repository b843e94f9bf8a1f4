//! Profiles, traces, the HTML report as a browser shows it, and the tutorial.

use crate::browser::Browser;
use crate::platform::Platform;
use crate::sandbox::{Sandbox, read_text, succeed};
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::{Value, json};

tests![
    tutorial,
    page_shows_a_blocked_loop,
    page_keeps_text_as_text,
    page_shows_a_cluster_run,
    times_follow_calls,
    unusable_profiles
];

fn copy_tutorial(sandbox: &Sandbox) -> Result<()> {
    let copy = |name: &str| sandbox.write(name, &read_text(&crate::repository().join("examples/tutorial").join(name))?);
    ["conduction.f90", "rods.f90"].into_iter().try_for_each(copy)
}

/// Runs each `$` line. The lines after it must be printed, where `...` stands for any text and a time for any other.
fn tutorial(sandbox: &Sandbox) -> Result<()> {
    copy_tutorial(sandbox)?;
    let text = read_text(&crate::repository().join("docs/tutorial.md"))?;
    let sessions = text.split("```console\n").skip(1).filter_map(|rest| rest.split("```").next());
    let steps = sessions.flat_map(|session| session.strip_prefix("$ ").unwrap_or(session).split("\n$ ")).collect_vec();
    ensure!(steps.len() > 5, "the tutorial has lost its commands");
    let without_times =
        |text: &str| text.split(" s: ").map(|part| part.rsplit_once(' ').map_or(part, |it| it.0)).join(" ");
    for step in steps {
        let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
        let printed = sandbox.shell(command)?.with_status(0).context(command.to_owned())?.stdout;
        let (printed, expected) = (without_times(&format!("{printed} ")), without_times(&format!("{expected} ")));
        for part in expected.split(['\n']).flat_map(|line| line.split("...")).map(str::trim) {
            ensure!(printed.contains(part), "`{command}` did not print `{part}`:\n{printed}");
        }
    }
    Ok(())
}

fn page_shows_a_blocked_loop(sandbox: &Sandbox) -> Result<()> {
    copy_tutorial(sandbox)?;
    let script = "sed -i 's/2000/400/' rods.f90; export OMP_NUM_THREADS=2
        farro --profile --run *.f90; farro --trace=heat --run *.f90; farro --report *.f90 farro.profile farro.trace";
    sandbox.shell(script)?.with_status(0)?;
    let mut page = Browser::open(sandbox, "report.html")?;
    page.shows(".card", "of the work is in parallel regions")?;

    page.click("nav a", "Loops")?;
    page.click(".item", "rods.f90:9")?;
    page.shows(".verdict", "threaded")?;
    page.click(".item", "rods.f90:15")?;
    page.shows(".verdict", "started 1 time, with 400 iterations")?;
    page.shows(".advice", "set it at the top of the loop")?;
    page.shows(".conflict:first-child > .code", "loss = 1d-4 * surface")?;
    page.shows(".conflict:last-child > .code", "rod(i) = (rod(i - 1) + rod(i) + rod(i + 1)) / (3 + loss)")?;
    page.shows(
        ".conflict:first-child .chain",
        "rods.f90:16 call cool(heat(:, r), 150)conduction.f90:10 if (rod(1) > 0)",
    )?;
    page.shows(".conflict:last-child .chain", "conduction.f90:12 call relax(rod)")?;
    page.shows(".conflict:last-child > .code:last-child", "do i = 2, size(rod) - 1")?;
    let tops = page.evaluate("[...document.querySelectorAll('.conflict')].map((it) => it.offsetTop)")?;
    ensure!(tops[0] == tops[1], "the statements are not side by side: {tops}");
    page.click(".conflict a", "conduction.f90:26")?;
    page.shows(".source .chosen", "rod(i) = ")?;
    page.shows(".source .chosen .heat", "%")?;

    page.click("nav a", "Calls")?;
    page.click("svg .node", "cool")?;
    page.shows(".macrotasks .node", "do step = 1, steps")?;
    page.click("nav a", "Timeline")?;
    page.shows("th", "parallel compute")?;
    page.click("canvas", "")?;
    page.shows(".verdict", "conduction.f90:")?;
    page.click("nav a", "Cluster")?;
    page.shows("h2", "No cluster run yet")?;

    page.click("nav a", "Accesses")?;
    page.shows("option", "heat (also rod)")?;
    page.shows("p", "200 elements")?;
    page.shows("td", "conduction.f90:26")?;
    let picture = "document.querySelector('canvas').toDataURL()";
    let before = page.evaluate(picture)?;
    page.click("button", "Play")?;
    ensure!(page.evaluate(picture)? != before, "the playback stands still");

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = page.evaluate(background)?;
    let dark = json!({ "features": [{ "name": "prefers-color-scheme", "value": "dark" }] });
    page.call("Emulation.setEmulatedMedia", dark)?;
    ensure!(page.evaluate(background)? != light, "the page ignores the dark theme");
    page.click("button", "Light")?;
    ensure!(page.evaluate(background)? == light, "the button does not change the theme");
    Ok(())
}

fn page_keeps_text_as_text(sandbox: &Sandbox) -> Result<()> {
    const MARKUP: &str = "</script><!--<script><b id=stray>é&amp;{data}";
    let source = format!(
        "real a(9999)\r\ncall random_number(a)\r\ndo i = 2, 9999 ! {MARKUP}\r\n\
         a(i) = len('{MARKUP}') * a(i - 1)\r\nend do\r\nprint *, a(2)\r\nend\r\n"
    );
    sandbox.write("<i id=stray>&\".f90", &source)?;
    sandbox.shell("farro --report=r.html ./*.f90")?.with_status(0)?;
    let mut page = Browser::open(sandbox, "r.html")?;
    for tab in ["Overview", "Calls", "Timeline", "Cluster", "Accesses", "Loops"] {
        page.click("nav a", tab)?;
        ensure!(page.texts("#stray")?.is_empty(), "{tab} took text for markup");
    }
    page.shows("h1", "<i id=stray>&\".f90")?;
    page.shows(".source", MARKUP)?;
    ensure!(page.texts("mark")? == ["a(i)", "a(i - 1)"], "the wrong text is marked");
    Ok(())
}

/// Sleeping takes its time by the clock on any machine, however busy.
const SLEEPER: &str = "subroutine rest(n)
do i = 1, n
call execute_command_line('sleep 0.1')
end do
end
";

fn times_follow_calls(sandbox: &Sandbox) -> Result<()> {
    let main =
        "do k = 1, 2 + command_argument_count()\nprint *, k\nend do\ndo k = 1, 2\ncall rest(k)\nend do\nstop 3\nend\n";
    sandbox.write_all(&[("main.f90", main), ("rest.f90", SLEEPER)])?;
    for flags in ["", "-O0", "-fno-whole-program"] {
        let script = format!(
            "farro -c --profile {flags} main.f90 rest.f90; farro {flags} main.o rest.o
            FARRO_PROFILE=run.profile ./a.out >/dev/null || farro --explain=json main.f90 rest.f90 run.profile"
        );
        let printed = sandbox.shell(&script)?.with_status(0)?.stdout;
        let reports: Vec<Value> = printed.lines().map(serde_json::from_str).try_collect()?;
        let places =
            reports.iter().map(|report| format!("{}:{}", report["file"].as_str().unwrap_or(""), report["line"]));
        let is_slow = |report: &Value| report["seconds"].as_f64().is_some_and(|seconds| seconds >= 0.29);
        ensure!(
            places.eq(["main.f90:4", "rest.f90:2", "main.f90:1"]) && reports[..2].iter().all(is_slow),
            "{flags}\n{printed}"
        );
    }
    Ok(())
}

fn unusable_profiles(sandbox: &Sandbox) -> Result<()> {
    sandbox.write_all(&[
        ("a.f90", "print *, 1\nend\n"),
        ("b.f90", "print *, 2\nend\n"),
        ("text.profile", "hello\n"),
    ])?;
    let script = "farro --profile a.f90; ./a.out; head -c -9 farro.profile > cut.profile; : > empty.profile
        sed 's/\"ranks\":1/\"ranks\":2/' farro.profile > ranks.profile; sed '2s/sites/sights/' farro.profile > bad.profile";
    sandbox.shell(script)?.with_status(0)?;
    for (arguments, message) in [
        ("a.f90 cut.profile", "cut.profile: it is cut short"),
        ("a.f90 empty.profile", "it is cut short"),
        ("a.f90 bad.profile", "it is damaged on line 2"),
        ("a.f90 text.profile", "it is not a file that --profile or --trace made"),
        ("a.f90 ranks.profile", "ranks.profile.1: No such file"),
        ("a.f90 farro.profile farro.profile", "name one run"),
        ("b.f90 farro.profile", "it comes from another program, which has a.f90"),
        ("a.f90 farro.profile --report=farro.profile", "would overwrite the input"),
        ("a.f90 --report=b.f90", "names a source file"),
        ("a.f90 -fsyntax-only", "needs a command that compiles"),
    ] {
        sandbox.refuses(&format!("farro --report {arguments}"), message)?;
    }
    sandbox
        .shell("FARRO_PROFILE=none/p farro --profile --run a.f90")?
        .with_status(0)?
        .saying("cannot write the profile")?;
    sandbox.refuses("echo '! new' >> a.f90; farro --report a.f90 farro.profile", "it is stale, since a.f90 has changed")
}

const RANKS: &str = "program ranks
real(8) :: a(400, 400), b(400, 400)
!HPF$ DYNAMIC a
!HPF$ DISTRIBUTE (*, BLOCK) :: a, b
forall (i = 1:400, j = 1:400) b(i, j) = i + j
a(:, 2:) = b(:, :399)
a(:, 1) = 0
!HPF$ REDISTRIBUTE a(CYCLIC(50), *)
print *, sum(a)
end
";

fn page_shows_a_cluster_run(sandbox: &Sandbox) -> Result<()> {
    Sandbox::prepare_runtime(&["--cluster"])?;
    sandbox.write("a.f90", RANKS)?;
    sandbox.shell("farro --cluster --profile a.f90")?.with_status(0)?;
    succeed(&mut Platform { ranks: vec![2], emulated: None }.serial().command(sandbox, &sandbox.path("a.out")))?;
    sandbox.shell("farro --cluster --report a.f90 farro.profile")?.with_status(0)?;
    let mut page = Browser::open(sandbox, "report.html")?;
    page.click("nav a", "Cluster")?;
    // One column of 400 doubles, and then a quarter of the array each way.
    page.shows("tr", "a.f90:6a(:, 2:) = b(:, :399)")?;
    page.shows("tr", "bshift113.2 kB")?;
    page.shows("tr", "aremap12640.0 kB")?;
    page.shows(".traffic title", "Rank 1 to rank 0")?;
    ensure!(
        page.texts("figure code")? == ["(*, BLOCK)", "(CYCLIC(50), *)", "(*, BLOCK)"],
        "{:?}",
        page.texts("figure")?
    );
    page.click("nav a", "Timeline")?;
    page.shows(".lanes", "rank 1, thread 0")
}
