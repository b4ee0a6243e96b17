use plugfold::domains::{Authorization, AuthorizationMode, Credential, Integrations, Method};
use serde_json::{Value, json};

use super::open;
use crate::support::{Project, find, mentions};

/// A project whose one plugin has this setup, from line 3 on. `say` records values in the command `said`.
fn plugin(setup: &str) -> Project {
    let source = format!(
        "const said = []; const say = (...values) => said.push(...values)\nexport default {{ id: 'it', async setup(ctx) {{\n{setup}
        await ctx.command.transform((all) => all.update('said', (it) => {{ it.template = JSON.stringify(said) }})) }} }}"
    );
    Project::with(&[(".opencode/plugins/it.ts", &source)])
}

fn said(project: &Project) -> Value {
    let commands = project.list("command");
    let command = find(&commands, "said").unwrap_or_else(|| panic!("{:#?}", project.problems()));
    serde_json::from_str(command["template"].as_str().unwrap()).unwrap()
}

#[test]
fn a_record_behaves_as_a_plain_object() {
    let project = plugin(
        "await ctx.command.transform(({ update }) => update('a', (it) => {
            said.length = 0
            Object.assign(it, { description: 'gone', agent: 'plan', extra: 1 })
            delete it.description
            say({ ...it }, structuredClone(it).agent, 'agent' in it, 'model' in it, it.hasOwnProperty('name'), `${it}`)
        }))",
    );
    let copy = json!({ "name": "a", "template": "", "agent": "plan", "extra": 1 });
    assert_eq!(said(&project), json!([copy, "plan", true, false, true, "[object Object]"]));
    assert_eq!(find(&project.list("command"), "a").unwrap(), &json!({ "name": "a", "template": "", "agent": "plan" }));
}

#[test]
fn a_nested_object_stays_live_until_the_transform_ends() {
    let project = plugin(
        "await ctx.agent.transform((agents) => {
            let headers
            agents.update('a', (it) => { headers = it.request.headers; headers.first = '1' })
            headers.second = '2'
            agents.list().at(-1).permissions.push({ action: 'edit', resource: '*', effect: 'deny' })
        })",
    );
    let agents = project.list("agent");
    let agent = find(&agents, "a").unwrap();
    assert_eq!(agent["request"]["headers"], json!({ "first": "1", "second": "2" }));
    assert_eq!(agent["permissions"], json!([{ "action": "edit", "resource": "*", "effect": "deny" }]));
}

#[test]
fn a_draft_and_its_records_are_revoked() {
    let project = plugin(
        "let draft, record
        await ctx.agent.transform((agents) => { draft = agents; record = agents.get('build') })
        await ctx.agent.reload()
        for (const late of [() => draft.remove('build'), () => { record.steps = 3 }]) {
            try { late() } catch (error) { say(error.message) }
        }
        say(record.id)",
    );
    let refusal = "a draft can be edited only while its transform runs";
    assert_eq!(said(&project), json!([refusal, refusal, "build"]));
}

#[test]
fn an_invalid_edit_disables_the_plugin_and_names_the_field() {
    for (edit, words) in [("it.mode = 'nope'", ["mode", "nope"]), ("it.color = 'mauve'", ["color", "mauve"])] {
        let project =
            plugin(&format!("await ctx.agent.transform((agents) => agents.update('a', (it) => {{ {edit} }}))"));
        let problems = project.problems();
        assert_eq!(
            (problems.len(), &problems[0]["plugin"], &problems[0]["stage"]),
            (1, &json!("it"), &json!("transform"))
        );
        mentions(&problems[0]["message"], &words);
        assert!(find(&project.list("agent"), "a").is_none() && find(&project.list("command"), "said").is_none());
    }
}

#[test]
fn the_map_of_models_follows_the_draft_and_the_draft_follows_it() {
    let project = plugin(
        "await ctx.catalog.transform(({ provider, model }) => {
            said.length = 0
            for (const id of ['a', 'b', 'c']) model.update('p', id, (it) => { it.request.body.baseURL = `http://${id}` })
            const { models } = provider.get('p')
            model.remove('p', 'a')
            model.update('p', 'd', () => {})
            say([...models.keys()], models.get('b').api.url, models.get('b') === model.get('p', 'b'))
            models.delete('c')
            models.get('d').name = 'Through the map'
            provider.list().at(-1).provider.name = 'Through the list'
            model.default.set('p', 'd')
            say(model.default.get())
        })
        await ctx.catalog.reload()",
    );
    assert_eq!(said(&project), json!([["b", "c", "d"], "http://b", true, { "providerID": "p", "modelID": "d" }]));
    let models: Vec<_> =
        project.list("model").iter().map(|model| json!([model["name"], model["request"]["body"]])).collect();
    assert_eq!(models, [json!(["b", {}]), json!(["Through the map", {}])]);
    assert_eq!(find(&project.list("provider"), "p").unwrap()["name"], "Through the list");
}

#[test]
fn a_function_in_a_body_reaches_the_next_transform_and_is_not_served() {
    let project = plugin(
        "await ctx.catalog.transform((all) => all.provider.update('p', (it) => { it.request.body = { fetch: () => 7, a: 1 } }))
        await ctx.catalog.transform((all) => { said[0] = all.provider.get('p').provider.request.body.fetch() })
        await ctx.catalog.reload()",
    );
    assert_eq!(said(&project), json!([7]));
    assert_eq!(find(&project.list("provider"), "p").unwrap()["request"]["body"], json!({ "a": 1 }));
}

#[test]
fn listed_references_and_sources_are_live() {
    let project = plugin(
        "await ctx.reference.transform((all) => {
            all.add('docs', { type: 'local', path: '/docs' })
            all.list()[0][1].description = 'Edited'
        })
        await ctx.skill.transform((all) => {
            all.source({ type: 'embedded', skill: { name: 'mine', location: '/mine.md', content: 'Old' } })
            all.list().at(-1).skill.content = 'New'
        })",
    );
    assert_eq!(project.list("reference")[0]["description"], "Edited");
    assert_eq!(find(&project.list("skill"), "mine").unwrap()["content"], "New");
}

#[test]
fn a_catalog_transform_sees_the_connections_of_the_same_start() {
    let project = plugin(
        "await ctx.catalog.transform(async (all) => {
            const connection = await ctx.integration.connection.active('acme')
            all.provider.update('p', (it) => { it.name = String(connection?.name) })
        })
        await ctx.integration.transform((all) => all.method.update({ integrationID: 'acme', method: { type: 'env', names: ['ACME'] } }))",
    );
    assert_eq!(find(&project.var("ACME", "key").list("provider"), "p").unwrap()["name"], "ACME");
}

#[test]
fn a_transform_may_await_a_reload_of_its_own_domain() {
    let project = plugin(
        "let asked = false
        await ctx.agent.transform(async (agents) => {
            if (!asked) { asked = true; await ctx.agent.reload() }
            agents.update('a', () => {})
        })",
    );
    assert!(find(&project.list("agent"), "a").is_some());
}

#[tokio::test]
async fn the_host_can_log_in_through_an_effect_plugins_method() {
    let source = "import { Effect } from 'effect'
        const tokens = (access) => ({ type: 'oauth', methodID: 'web', refresh: 'r', access, expires: 1 })
        export default { id: 'it', effect: (ctx) => ctx.integration.transform((all) => all.method.update({
            integrationID: 'acme',
            method: { type: 'oauth', id: 'web', label: 'Web' },
            authorize: ({ team }) => Effect.succeed({
                url: `http://localhost/${team}`, instructions: 'Paste it', mode: 'code',
                callback: (code) => Effect.succeed(tokens(code)),
            }),
            refresh: (old) => Effect.succeed(tokens(`${old.type} ${old.access} renewed`)),
        })) }";
    let runtime = open(&Project::with(&[(".opencode/plugins/it.ts", source)])).await;
    assert_eq!(runtime.problems(), []);
    let integrations = runtime.snapshot().table(Integrations);
    let Method::Oauth(method) = &integrations.get("acme").unwrap().methods[0] else { panic!("not OAuth") };
    let inputs = [("team".to_owned(), "red".to_owned())].into();
    let Authorization { url, mode, callback, .. } = method.authorize.as_ref().unwrap().call(inputs).await.unwrap();
    assert_eq!((&*url, mode), ("http://localhost/red", AuthorizationMode::Code));
    let Credential::Oauth(tokens) = callback.call(Some("code".into())).await.unwrap() else { panic!("a key") };
    assert_eq!(method.refresh.as_ref().unwrap().call(tokens).await.unwrap().access, "oauth code renewed");
}

#[test]
fn a_narrower_effect_scope_disposes_its_registrations() {
    let source = "import { Effect } from 'effect'
        export default { id: 'it', effect: Effect.fn(function* (ctx) {
            const add = (name) => ctx.command.transform((all) => all.update(name, () => {}))
            yield* Effect.scoped(add('narrow'))
            yield* (yield* add('disposed')).dispose
            yield* add('kept')
        }) }";
    let commands = Project::with(&[(".opencode/plugins/it.ts", source)]).list("command");
    assert_eq!(["narrow", "disposed", "kept"].map(|name| find(&commands, name).is_some()), [false, false, true]);
}
