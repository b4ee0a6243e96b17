//! Skipping a JavaScript transform must never show. A reload skips nothing, so it is the reference.

use plugfold::{Runtime, domains::Commands, plugin};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::json;

use super::open;
use crate::support::{Project, eventually};

/// What a transform may append to a command. None depends on how often it has run.
const SOURCES: [&str; 9] = [
    "'constant'",
    "variable",
    "(scratch = all.get('a')?.template.length, 'set')",
    "(() => { const seen = scratch; scratch = undefined; return seen })()",
    "all.list().map((it) => it.name).join()",
    "readFileSync(process.env.FILE, 'utf8')",
    "process.env.CHANGING",
    "Date.now() > Number(since)",
    "(await null, all.get('b')?.template.length)",
];

#[derive(Clone, Debug)]
enum Step {
    /// Changes an earlier transform's output.
    Upstream(usize),
    /// Has one plugin change its variable, at once or from a timer.
    Poke(usize, bool),
    File,
    Variable,
    Idle,
}

fn source(index: usize, transforms: &[(usize, usize)]) -> String {
    let register = |(key, source): &(usize, usize)| {
        let (key, source) = (["a", "b", "c"][*key], SOURCES[*source]);
        let transform =
            format!("const text = {source}; all.update('{key}', (it) => {{ it.template += `${{text}};` }})");
        format!("await ctx.command.transform(async (all) => {{ {transform} }})\n")
    };
    let transforms: String = transforms.iter().map(register).collect();
    format!(
        "import {{ readFileSync }} from 'node:fs'
        import {{ shared }} from '../shared-{index}.ts'
        let variable = 0, scratch, since = 0
        shared.poke = () => {{ variable++; since = variable % 2 ? Infinity : 0 }}
        export default {{ id: 'p{index}', async setup(ctx) {{
            await ctx.command.transform(() => {{ scratch = undefined }})
            {transforms} }} }}"
    )
}

fn poker(index: usize) -> String {
    format!(
        "import {{ shared }} from '../shared-{index}.ts'
        export default {{ description: 'Pokes', args: {{ later: {{ type: 'boolean' }} }}, async execute({{ later }}) {{
            if (later) setTimeout(() => {{ shared.poke(); process.env.POKED = '1' }}, 5)
            else shared.poke()
            return 'poked'
        }} }}"
    )
}

/// Rebuilds the commands through a plugin that comes before the scripts.
async fn rebuild(runtime: &Runtime, length: usize) {
    let upstream = plugin("command", move |context| async move {
        context.derive(Commands, length, |length, all| all.update("a", |it| it.template = "x".repeat(*length).into()));
        Ok(())
    });
    runtime.engine().add(upstream).await.unwrap();
}

async fn agree(plugins: &[Vec<(usize, usize)>], steps: &[Step]) {
    let project = Project::with(&[("file", "0")]);
    let file = project.path("file");
    let project = project.var("FILE", file.to_str().unwrap());
    for (index, transforms) in plugins.iter().enumerate() {
        project.write(&format!(".opencode/shared-{index}.ts"), "export const shared = {}");
        project.write(&format!(".opencode/plugins/{index}.ts"), source(index, transforms));
        project.write(&format!(".opencode/tools/poke{index}.ts"), poker(index));
    }
    let (runtime, mut length) = (open(&project).await, 0);
    let env = runtime.engine().env();
    for (round, step) in steps.iter().enumerate() {
        // Twice, so that the sandboxes which can be quiet are.
        rebuild(&runtime, length).await;
        rebuild(&runtime, length).await;
        match *step {
            Step::Upstream(to) => length = to,
            Step::Poke(index, later) => {
                env.remove("POKED");
                let call = plugfold::Call::new(json!({ "later": later }));
                runtime.call_tool(&format!("poke{}", index % plugins.len()), call).await.unwrap();
                eventually("the timer has fired", || !later || env.get("POKED").is_some());
            }
            Step::File => project.write("file", round.to_string()),
            Step::Variable => env.set("CHANGING", &round.to_string()),
            Step::Idle => {}
        }
        rebuild(&runtime, length).await;
        let skipping = runtime.snapshot().commands();
        runtime.engine().reload(Commands).await.unwrap();
        assert_eq!(skipping, runtime.snapshot().commands(), "after step {round}");
    }
    assert_eq!(runtime.problems(), []);
    runtime.close().await;
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        (0..3usize).prop_map(Step::Upstream),
        (0..4usize, any::<bool>()).prop_map(|(index, later)| Step::Poke(index, later)),
        Just(Step::File),
        Just(Step::Variable),
        Just(Step::Idle),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn skipping_gives_the_state_of_a_reload(
        plugins in prop::collection::vec(prop::collection::vec((0..3usize, 0..SOURCES.len()), 1..3), 1..5),
        steps in prop::collection::vec(step(), 1..8),
    ) {
        tokio::runtime::Runtime::new().unwrap().block_on(agree(&plugins, &steps));
    }
}

#[tokio::test]
async fn a_quiet_sandbox_is_skipped_and_a_counter_never_is() {
    let counting = |id: &str, write: &str| {
        format!(
            "export default {{ id: '{id}', async setup(ctx) {{
                let runs = 0
                await ctx.command.transform((all) => all.update('{id}', (it) => {{ it.template = String({write}) }}))
            }} }}"
        )
    };
    // The first shows its runs only from the tenth on, which it reaches only if it is not skipped.
    let (quiet, counter) = (counting("quiet", "++runs >= 10"), counting("counter", "++runs"));
    let project = Project::with(&[(".opencode/plugins/1.js", &quiet), (".opencode/plugins/2.js", &counter)]);
    let runtime = open(&project).await;
    for length in 0..20 {
        rebuild(&runtime, length).await;
    }
    let commands = runtime.snapshot().table(Commands);
    assert_eq!(["quiet", "counter"].map(|name| &*commands.get(name).unwrap().template), ["false", "21"]);
}
