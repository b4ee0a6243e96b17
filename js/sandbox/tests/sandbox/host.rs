use std::{path::Path, sync::Arc};

use plugfold_sandbox::{Handle, rquickjs::Value, run_script, state};
use serde_json::json;

use crate::support::{LAYER, Project, Resource, eval, evaluate, patient, reports, run};

#[test]
fn scripts_behave_as_under_node() {
    for name in ["timers", "context", "intrinsics"] {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/sandbox/scripts/{name}.mjs"));
        assert_eq!(run_script([LAYER], file), Ok(()));
    }
}

#[test]
fn a_script_fails_for_what_it_leaves_behind() {
    let outcome =
        |code| run_script([LAYER], Project::new(&[("main.js", code)]).root.join("main.js")).map_err(|it| it.code);
    assert_eq!(outcome("setTimeout(() => { throw 1 }, 5)"), Err("uncaught-exception".into()));
    assert_eq!(outcome("probe.host.exit(2)"), Err("exit".into()));
    assert_eq!(outcome("probe.never(); probe.host.exit(0)"), Ok(()));
    assert_eq!(outcome("probe.host.hold(probe.never(), false)"), Ok(()));
}

#[test]
fn only_quiet_code_leaves_the_heap_unnoted() {
    let sandbox = Project::new(&[]).sandbox();
    let noted = |code: &str| {
        let before = sandbox.heap().activity();
        run(evaluate(sandbox.quiet(), patient(), code.to_owned())).unwrap();
        sandbox.heap().activity() != before
    };
    for code in ["(async () => await 1)()", "new Date(0)", "probe.reverse(new Uint8Array(1))", "new Error().stack"] {
        assert!(!noted(code), "{code}");
    }
    let clocks = ["Date.now()", "new Date()", "Date()", "new (new Date(0).constructor)()", "performance.now()"];
    for code in clocks.into_iter().chain([
        "Math.random()",
        "probe.look()",
        "import('./x').catch(() => {})",
        "setTimeout(Object)",
    ]) {
        assert!(noted(code), "{code}");
    }
    let before = sandbox.heap().activity();
    eval(&sandbox, "1").unwrap();
    assert_ne!(sandbox.heap().activity(), before);
}

#[test]
fn lazy_globals_act_like_plain_ones() {
    let sandbox = Project::new(&[]).sandbox();
    assert_eq!(eval(&sandbox, "'hi'.shout()"), Ok(json!("HI")));
    assert_eq!(eval(&sandbox, "globalThis.setInterval = 3; setInterval"), Ok(json!(3)));
    assert_eq!(eval(&sandbox, "var performance = 4; performance"), Ok(json!(4)));
    let lacking = eval(&sandbox, "new probe.lacking()").unwrap_err();
    assert_eq!(lacking.message, "probe.lacking is not supported by plugfold (used by sample)");
}

#[test]
fn ticks_run_before_jobs() {
    let code = "const log = []; queueMicrotask(() => log.push('job')); probe.host.nextTick(() => log.push('tick'));
        Promise.resolve().then(() => log)";
    assert_eq!(eval(&Project::new(&[]).sandbox(), code), Ok(json!(["tick", "job"])));
}

#[test]
fn native_promises_carry_results_and_error_codes() {
    let project = Project::new(&[("a", "A")]);
    let read =
        |name| format!("probe.read({:?}).then((bytes) => [...bytes], (error) => error.code)", project.root.join(name));
    assert_eq!(eval(&project.sandbox(), &read("a")), Ok(json!([65])));
    assert_eq!(eval(&project.sandbox(), &read("b")), Ok(json!("ENOENT")));
    assert_eq!(eval(&project.sandbox(), "({ then: (done) => setTimeout(done, 1, 7) })"), Ok(json!(7)));
}

#[test]
fn a_handle_frees_its_value_and_can_outlive_its_sandbox() {
    let project = Project::new(&[]);
    let (sandbox, other) = (project.sandbox(), project.sandbox());
    let hold = |code: &str| sandbox.try_enter(&patient(), |ctx| ctx.eval::<Handle, _>(code)).unwrap().unwrap();
    let (first, second) =
        (hold("var weak = new WeakRef(globalThis.it = {}); [it, delete globalThis.it][0]"), hold("[]"));
    assert_eq!(eval(&sandbox, "!!weak.deref()"), Ok(json!(true)));
    std::thread::spawn(|| drop(first)).join().unwrap();
    assert_eq!(eval(&sandbox, "!!weak.deref()"), Ok(json!(false)));
    assert!(other.try_enter(&patient(), |ctx| second.get::<Value>(ctx).map(drop)).unwrap().is_err());
    drop(sandbox);
    drop(second);
}

#[test]
fn ending_a_sandbox_ends_all_that_it_started() {
    let host = Project::new(&[]).host();
    let resource = Arc::new(());
    for cycle in 0..1000 {
        let sandbox = host.sandbox("sample").unwrap();
        let keep = |ctx: &plugfold_sandbox::rquickjs::Ctx<'_>| {
            *state::<Resource>(ctx).0.lock().unwrap() = Some(resource.clone());
            Ok(())
        };
        sandbox.try_enter(&patient(), keep).unwrap().unwrap();
        eval(&sandbox, "setInterval(() => {}, 1); probe.never().then(() => {}); 0").unwrap();
        let ended = sandbox.faulted();
        let survivor = (cycle % 2 == 0).then(|| sandbox.clone()).inspect(|sandbox| sandbox.close());
        drop(sandbox);
        assert_eq!(run(ended), None);
        assert!(survivor.is_none_or(|sandbox| eval(&sandbox, "1").unwrap_err().code == "closed"));
    }
    run(async move {
        let released = async {
            while Arc::strong_count(&resource) > 1 {
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(60), released).await.unwrap();
    });
}

#[test]
fn the_exit_listener_runs_at_unloading() {
    let sandbox = Project::new(&[]).sandbox();
    let reports = reports(&sandbox);
    eval(&sandbox, "probe.host.onExit(() => { throw new Error('bye') })").unwrap();
    drop(sandbox);
    assert_eq!(reports.lock().unwrap()[0].message, "uncaught exception: bye");
}
