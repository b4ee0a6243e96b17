use std::time::Duration;

use plugfold_core::Problem;
use plugfold_sandbox::{Deadline, Sandbox, executor};
use serde_json::json;

use crate::support::{Project, default_export, eval, evaluate, patient, reports, run};

const SHORT: Duration = Duration::from_millis(100);

fn hurried(sandbox: &Sandbox, code: &str) -> Problem {
    run(evaluate(sandbox.clone(), Deadline::new("the hook", SHORT), code.to_owned())).unwrap_err()
}

#[test]
fn an_endless_loop_fails_its_call_alone() {
    let sandbox = Project::new(&[]).sandbox();
    let reports = reports(&sandbox);
    for code in [
        "for (;;) {}",
        "for (;;) try { for (;;) {} } catch {} finally { continue }",
        "/(a+)+$/.test('a'.repeat(60) + 'b')",
        "(async () => { await 1; for (;;) {} })()",
        "for (;;) new Promise(() => { for (;;) {} })",
        "for (;;) try { new Promise(() => { for (;;) probe.invoke(Object) }) } catch {}",
        "for (;;) try { probe.invoke(() => { for (;;) {} }) } catch {}",
        "var big = Array(1e6).fill(1); for (;;) try { JSON.stringify(big) } catch {}",
        "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)",
        "({ toJSON() { for (;;) {} } })",
        "throw { get message() { for (;;) {} } }",
    ] {
        let message = "the hook did not finish within 100ms: it was still running, perhaps in an endless loop";
        assert_eq!(hurried(&sandbox, code).message, message, "{code}");
        assert_eq!(eval(&sandbox, "1 + 1"), Ok(json!(2)), "{code}");
    }
    assert_eq!(*reports.lock().unwrap(), []);
}

#[test]
fn a_loop_is_reported_at_its_line() {
    let project = Project::new(&[("main.ts", "type A = 1\n\nfunction spin() {\n  for (;;) Math.abs(1)\n}\nspin()")]);
    let sandbox = project.sandbox();

    let deadline = Deadline::new("import", Duration::from_secs(1));
    let problem = run(async move { sandbox.import("main.ts".as_ref(), &deadline).await }).unwrap_err();
    assert_eq!((problem.code.as_str(), problem.location.unwrap().line), ("timeout", Some(4)));
}

#[test]
fn a_promise_storm_is_stopped() {
    for code in [
        "(async () => { for (;;) await 1 })()",
        "(function more() { queueMicrotask(more); queueMicrotask(more) })()",
        "(function more() { probe.host.nextTick(more) })()",
        "(function more() { Promise.resolve().then(more).catch(more) })()",
    ] {
        assert_eq!(hurried(&Project::new(&[]).sandbox(), code).code, "timeout", "{code}");
    }
}

#[test]
fn a_loop_in_a_timer_ends_the_sandbox_while_others_go_on() {
    let mut project = Project::new(&[]);
    project.options.limits.turn = SHORT;
    let sandbox = project.sandbox();
    eval(&sandbox, "setTimeout(() => { for (;;) {} }, 50); 0").unwrap();
    assert_eq!(run(sandbox.faulted()).unwrap().code, "timeout");

    // Nothing but another sandbox's progress can end this loop.
    let (spinning, other) = (project.sandbox(), project.sandbox());
    let deadline = Deadline::new("the tool", None);
    let call = executor().spawn(evaluate(spinning, deadline.clone(), "for (;;) {}".into()));
    assert_eq!(eval(&other, "new Promise((done) => setTimeout(done, 300, 1))"), Ok(json!(1)));
    assert!(!call.is_finished());
    deadline.cancel(SHORT);
    assert!(
        run(call).unwrap().unwrap_err().message.starts_with("the tool did not finish within 100ms of being cancelled")
    );
}

#[test]
fn closing_stops_running_code_and_waiting_calls() {
    for code in ["for (;;) {}", "probe.never()"] {
        let sandbox = Project::new(&[]).sandbox();
        let call = executor().spawn(evaluate(sandbox.clone(), Deadline::new("the tool", None), code.into()));
        std::thread::sleep(SHORT);
        sandbox.close();
        assert_eq!(run(call).unwrap().unwrap_err().code, "closed");
    }
}

#[test]
fn an_overdue_call_says_what_it_was_waiting_for() {
    let cause = |code| hurried(&Project::new(&[]).sandbox(), code).message.split_once(": ").unwrap().1.to_owned();
    assert_eq!(cause("new Promise(() => {})"), "it was waiting for a promise that nothing was going to settle");
    assert_eq!(cause("new Promise((done) => setTimeout(done, 1e6))"), "it was waiting for a timer");
    assert_eq!(cause("probe.never()"), "it was waiting for probe.never");
}

#[test]
fn a_paused_deadline_does_not_run_out() {
    let deadline = Deadline::new("the hook", SHORT);
    let _pause = deadline.pause();
    let code = "new Promise((done) => setTimeout(done, 300, 1))";
    assert_eq!(run(evaluate(Project::new(&[]).sandbox(), deadline, code.into())), Ok(json!(1)));
}

#[test]
fn an_allocation_bomb_ends_its_sandbox() {
    let mut project = Project::new(&[]);
    project.options.limits.memory = 16 << 20;
    for code in [
        "var all = []; for (;;) try { all.push({ text: 'x'.repeat(1000) + all.length }) } catch {}",
        "var list; for (;;) list = { list }",
        "try { new ArrayBuffer(2 ** 30) } catch {}",
        "var map = new Map(); for (let i = 0; ; i++) map.set(i, [i])",
        "(function more() { queueMicrotask(more); queueMicrotask(more) })()",
        "(async () => { var all = []; for (;;) all.push(await new Uint8Array(1 << 20)) })()",
        "JSON.stringify(Array(1e3).fill(Array(1e3).fill('x'.repeat(1e3))))",
    ] {
        let sandbox = project.sandbox();
        assert_eq!(eval(&sandbox, code).unwrap_err().message, "used more than 16 MiB of memory", "{code}");
        assert_eq!(run(sandbox.faulted()).unwrap().code, "memory");
    }
}

#[test]
fn deep_recursion_can_be_caught() {
    let project = Project::new(&[("again.cjs", "delete require.cache[__filename]; require(__filename)")]);
    let sandbox = project.sandbox();
    for code in [
        "(function f() { f() })()",
        "(function f() { probe.invoke(f) })()",
        "(function f() { new Error().stack; f() })()",
        "(function f() { probe.invoke(Object); f() })()",
        "JSON.parse('['.repeat(1e6))",
        "probe.host.createRequire('')('./again.cjs')",
    ] {
        let code = format!("try {{ {code} }} catch (error) {{ error instanceof Error }}");
        assert_eq!(eval(&sandbox, &code), Ok(json!(true)), "{code}");
        // This thread's stack is far smaller than the executor's.
        assert_eq!(sandbox.try_enter(&patient(), |ctx| ctx.eval(code.as_str())), Some(Ok(true)), "{code}");
    }
}

#[test]
fn exiting_cannot_be_caught_and_ends_only_the_sandbox() {
    let code = "\ntry { new Promise(() => probe.host.exit(3)) } finally { for (;;) {} }";
    let project = Project::new(&[("main.ts", code)]);
    let sandbox = project.sandbox();
    let problem = default_export(&sandbox, "main.ts").unwrap_err();
    assert_eq!(
        (problem.message.as_str(), problem.location.as_ref().unwrap().line),
        ("called process.exit(3)", Some(2))
    );
    assert_eq!(eval(&sandbox, "1"), Err(problem));
}

#[test]
fn a_panic_in_native_code_ends_only_the_sandbox() {
    let sandbox = Project::new(&[]).sandbox();
    assert_eq!(eval(&sandbox, "probe.panic()").unwrap_err().code, "panic");
    assert!(sandbox.fault().is_some());
}

#[test]
fn stray_errors_are_reported_once_each() {
    let code = "Promise.reject(new Error('stray'))
        const late = Promise.reject(new Error('handled')); queueMicrotask(() => late.catch(() => {}))
        for (const _ of [1, 2]) setTimeout(() => { throw new Error('timer') })
        export default await new Promise((done) => setTimeout(done, 20, 'alive'))";
    let project = Project::new(&[("main.js", code)]);
    let sandbox = project.sandbox();
    let reports = reports(&sandbox);
    assert_eq!(default_export(&sandbox, "main.js"), Ok(json!("alive")));
    eval(&sandbox, "probe.host.onUncaught(() => true); Promise.reject(1); 0").unwrap();
    let reports = reports.lock().unwrap();
    let seen: Vec<_> = reports.iter().map(|it| (it.message.as_str(), it.location.as_ref().unwrap().line)).collect();
    assert_eq!(seen, [("unhandled rejection: stray", Some(1)), ("uncaught exception: timer", Some(3))]);
}
