//! Drives headless Chromium through its DevTools protocol, over pipes.

use crate::sandbox::Sandbox;
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

/// The browser reads its commands from descriptor 3, and answers on 4. It looks up no host.
const LAUNCH: &str = "exec chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
    --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=browser --window-size=1400,900 \
    --remote-debugging-pipe 3<&0 4>&1 </dev/null >/dev/null 2>&1";

pub struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Value,
    calls: u64,
    has_loaded: bool,
}

impl Browser {
    pub fn open(sandbox: &Sandbox, page: &str) -> Result<Browser> {
        let mut process =
            sandbox.command("sh").args(["-c", LAUNCH]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(process.stdout.take().context("no pipe")?);
        let mut browser = Browser { process, answers, session: Value::Null, calls: 0, has_loaded: false };
        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))?;
        let attached =
            browser.call("Target.attachToTarget", json!({ "targetId": target["targetId"], "flatten": true }))?;
        browser.session = attached["sessionId"].clone();
        for domain in ["Runtime", "Log", "Page"] {
            browser.call(&format!("{domain}.enable"), json!({}))?;
        }
        browser.call("Page.navigate", json!({ "url": format!("file://{}", sandbox.path(page).display()) }))?;
        while !browser.has_loaded || browser.evaluate("document.querySelector('nav a') == null")? == true {
            browser.evaluate("0")?;
        }
        Ok(browser)
    }

    /// Fails if the page throws an exception or logs an error meanwhile, as it would on trying to load anything.
    pub fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.calls += 1;
        let mut command = json!({ "id": self.calls, "method": method, "params": params });
        if !self.session.is_null() {
            command["sessionId"] = self.session.clone();
        }
        write!(self.process.stdin.as_ref().context("no pipe")?, "{command}\0")?;
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes)?;
            let mut message: Value = serde_json::from_slice(bytes.strip_suffix(b"\0").context("chromium has ended")?)?;
            let has_failed = message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["level"] == "error"
                || !(message["error"].is_null() && message["result"]["exceptionDetails"].is_null());
            ensure!(!has_failed, "{command}\ngave {message}");
            self.has_loaded |= message["method"] == "Page.loadEventFired";
            if message["id"] == self.calls {
                return Ok(message["result"].take());
            }
        }
    }

    /// Evaluates a script once the page has handled earlier events.
    pub fn evaluate(&mut self, script: &str) -> Result<Value> {
        let expression =
            format!("new Promise((go) => requestAnimationFrame(() => setTimeout(go))).then(() => {script})");
        let params = json!({ "expression": expression, "awaitPromise": true, "returnByValue": true });
        Ok(self.call("Runtime.evaluate", params)?["result"]["value"].take())
    }

    /// The text of each element that `selector` finds.
    pub fn texts(&mut self, selector: &str) -> Result<Vec<String>> {
        let script = format!("[...document.querySelectorAll({})].map((it) => it.textContent)", json!(selector));
        Ok(serde_json::from_value(self.evaluate(&script)?)?)
    }

    /// Fails unless some element that `selector` finds holds `part`.
    pub fn shows(&mut self, selector: &str, part: &str) -> Result<()> {
        let texts = self.texts(selector)?;
        ensure!(texts.iter().any(|text| text.contains(part)), "`{selector}` does not show `{part}`, but {texts:?}");
        Ok(())
    }

    /// Clicks with the mouse on the first element that `selector` finds and that holds `part`.
    pub fn click(&mut self, selector: &str, part: &str) -> Result<()> {
        let middle = self.evaluate(&format!(
            "{{ const it = [...document.querySelectorAll({})].find((it) => it.textContent.includes({}));
               it.scrollIntoView({{ block: 'center' }});
               const box = it.getBoundingClientRect();
               return [box.x + box.width / 2, box.y + box.height / 2]; }}",
            json!(selector),
            json!(part)
        ))?;
        for event in ["mousePressed", "mouseReleased"] {
            let params = json!({ "type": event, "x": middle[0], "y": middle[1], "button": "left", "clickCount": 1 });
            self.call("Input.dispatchMouseEvent", params)?;
        }
        self.evaluate("0").map(drop)
    }
}

impl Drop for Browser {
    /// The browser ends when its pipe closes.
    fn drop(&mut self) {
        self.process.stdin.take();
        _ = self.process.wait();
    }
}
