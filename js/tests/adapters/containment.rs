use std::time::Duration;

use plugfold_core::{Limits, State};
use serde_json::json;

use crate::rig::{Rig, eventually, mentions, run};

const BYSTANDER: (&str, &str) =
    ("good.ts", "export const P = () => ({ 'chat.headers': (_, out) => void (out.fine = true) })");

/// Each is a statement, and a piece of the message that it must cause.
const FAULTS: [(&str, &str); 9] = [
    ("for (;;) try { for (;;); } catch {}", "did not finish"),
    ("for (;;) await 0", "did not finish"),
    (
        "const storm = () => { queueMicrotask(storm); Promise.resolve().then(storm) }; storm(); await new Promise(() => {})",
        "",
    ),
    ("await new Promise(() => {})", "nothing was going to settle"),
    ("globalThis.hoard = []; for (;;) hoard.push(new Uint8Array(1 << 22))", "memory"),
    ("const deep = () => deep() + 1; deep()", "stack"),
    ("try { process.exit(7) } catch {}", "process.exit"),
    ("throw new Proxy({}, { get() { throw 1 } })", ""),
    ("throw null", "null"),
];

fn strict(source: &str) -> Rig {
    let second = Duration::from_secs(1);
    Rig::with(
        &[("bad.ts", source), BYSTANDER],
        Limits { setup: second, hook: second, ..Limits::default() },
        |options| {
            (options.import_limit, options.memory_limit, options.restarts) = (second, 64 << 20, 2);
        },
    )
}

async fn bystander_works(rig: &Rig) {
    assert_eq!(rig.hook("chat.headers", json!({})).await, Ok(json!({"fine": true})));
}

async fn fails_alone_while_loading(source: impl Fn(&str) -> String) {
    for (fault, message) in FAULTS {
        let rig = strict(&source(fault));
        let problems = rig.load(&["bad.ts", "good.ts"]).await;
        assert_eq!(problems.len(), 1, "{fault}: {problems:#?}");
        assert_eq!(problems[0].plugin, Some(rig.id("bad.ts")), "{fault}");
        mentions(&problems[0].message, message);
        bystander_works(&rig).await;
    }
}

#[test]
fn a_fault_in_an_import_costs_only_its_plugin() {
    run(fails_alone_while_loading(|fault| format!("export const P = () => ({{}})\n{fault}")));
}

#[test]
fn a_fault_in_a_setup_costs_only_its_plugin() {
    run(fails_alone_while_loading(|fault| format!("export const P = async () => {{ {fault} }}")));
}

#[test]
fn a_fault_in_a_hook_costs_only_that_call() {
    run(async {
        let handed_over = [("out.self = out", "circular"), ("out.wide = Array(2 ** 31)", "larger than")];
        for (fault, message) in FAULTS.into_iter().chain(handed_over) {
            let rig = strict(&format!(
                "export const P = () => ({{ async 'shell.env'(_, out) {{ if (out.bad) {{ {fault} }} }} }})"
            ));
            assert_eq!(rig.load(&["bad.ts", "good.ts"]).await, []);
            mentions(rig.hook("shell.env", json!({"bad": true})).await.unwrap_err(), message);
            assert_eq!(rig.hook("shell.env", json!({})).await, Ok(json!({})), "{fault}");
            bystander_works(&rig).await;
        }
    });
}

#[test]
fn a_stray_rejection_is_reported_and_the_plugin_goes_on() {
    run(async {
        let rig = Rig::open(&[("a.ts", "Promise.reject(new Error('early'))\nexport const P = () => {\nsetTimeout(() => { throw new Error('late') })\nreturn {} }")]).await;
        eventually("both reports", || rig.problems().len() == 2).await;
        mentions(rig.engine.problems(), "early");
        assert!(rig.engine.problems().iter().all(|problem| problem.plugin == Some(rig.id("a.ts"))));
        assert_eq!(rig.state("a.ts"), State::Active);
    });
}

#[test]
fn a_guard_never_fails_open_and_is_restarted_only_so_often() {
    run(async {
        let rig = strict(
            "export const P = () => (console.log('started'), {
                'tool.execute.before'() { throw new Error('refused') },
                'shell.env': () => process.exit(1),
            })",
        );
        assert_eq!(rig.load(&["bad.ts", "good.ts"]).await, []);
        for starts in 2..=4 {
            rig.hook("shell.env", json!({})).await.unwrap_err();
            while rig.printed().len() < starts && rig.state("bad.ts") != State::Failed {
                rig.hook("tool.execute.before", json!({})).await.unwrap_err();
                tokio::task::yield_now().await;
            }
            let _ = rig.engine.wait(&rig.id("bad.ts")).await;
        }
        assert_eq!((rig.printed().len(), rig.state("bad.ts")), (3, State::Failed));
        mentions(rig.hook("tool.execute.before", json!({})).await, "bad.ts guards tool calls and is down");
        bystander_works(&rig).await;
        rig.engine.remove(&rig.id("bad.ts")).await.unwrap();
        assert_eq!(rig.hook("tool.execute.before", json!({})).await, Ok(json!({})));
    });
}

#[test]
fn a_sandbox_ends_with_its_last_plugin() {
    run(async {
        let source = "export default { id: 'parent', async setup(ctx) {
            console.log(Bun.serve({ port: 0, hostname: '127.0.0.1', fetch: () => new Response('') }).port)
            await ctx.plugin.add({ id: 'child', setup() {} })
        } }";
        let rig = Rig::open(&[("a.ts", source)]).await;
        let listening = || std::net::TcpStream::connect(format!("127.0.0.1:{}", rig.printed()[0])).is_ok();
        rig.engine.remove("parent").await.unwrap();
        assert!(listening());
        rig.engine.remove("child").await.unwrap();
        eventually("the port to close", || !listening()).await;
    });
}

/// Counts are per process, so the cycles run in one of their own.
#[cfg(target_os = "linux")]
#[test]
fn a_thousand_loads_and_unloads_leave_nothing_behind() {
    const ALONE: &str = "PLUGFOLD_TEST_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
        let output = alone.args(["a_thousand_loads", "--nocapture"]).env(ALONE, "1").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        return mentions(String::from_utf8_lossy(&output.stdout), "1 passed");
    }
    run(async {
        let source = "import { openSync } from 'node:fs'
            const ballast = new Uint8Array(200_000).fill(1)
            export const P = () => (openSync(import.meta.path, 'r'), setInterval(() => ballast[0]++, 5), {
                event() {}, dispose() {}, config() {}, 'tool.execute.before'() {},
                auth: { provider: 'p', methods: [{ type: 'api', label: 'Key' }], loader: async () => ({}) },
                tool: { t: { description: '', args: {}, execute: async () => 'ran' } },
            })";
        let rig = Rig::new(&[("a.ts", source)]);
        let usage = || {
            let count = |folder| std::fs::read_dir(folder).unwrap().count();
            let pages: usize =
                std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse().unwrap();
            (pages * 4, count("/proc/self/task"), count("/proc/self/fd"))
        };
        let mut warm = usage();
        for cycle in 0..1100 {
            assert_eq!(rig.load(&["a.ts"]).await, []);
            assert_eq!(rig.call("t", json!({})).await.unwrap(), "ran");
            rig.engine.remove(&rig.id("a.ts")).await.unwrap();
            if cycle == 100 {
                warm = usage();
            }
        }
        let (kib, threads, descriptors) = usage();
        eprintln!("KiB, threads and descriptors: {warm:?}, then {:?}", (kib, threads, descriptors));
        // Threads that a long turn handed its work to linger for a while, and each has touched some memory.
        assert!(kib < warm.0 + 8192 && threads <= warm.1 + 4 && descriptors <= warm.2 + 1);
    });
}
