//! The built-in domains: their JSON shapes, draft helpers and read views.

use std::{
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use plugfold_core::{Domain, Draft, Env, Limits, PluginV2, Snapshot, domains::*, hooks, plugin};
use proptest::prelude::*;
use serde_json::{Value, from_value, json, to_value};

use crate::support::seeded;

fn engine(vars: &[(&str, &str)]) -> PluginV2 {
    PluginV2::with(vars.iter().copied().collect::<Env>(), Limits::default())
}

async fn apply<D: Domain>(engine: &PluginV2, domain: D, edit: fn(&mut Draft<D>)) -> Snapshot {
    let id = format!("plugin-{}", engine.statuses().len());
    let added = engine.add(plugin(id, move |ctx| async move {
        ctx.transform(domain, move |draft| {
            edit(draft);
            Ok(())
        });
        Ok(())
    }));
    added.await.unwrap();
    engine.snapshot()
}

fn column(rows: impl serde::Serialize, field: &str) -> Vec<String> {
    to_value(rows).unwrap().as_array().unwrap().iter().map(|row| row[field].as_str().unwrap().to_owned()).collect()
}

fn object(value: Value) -> Object {
    from_value(value).unwrap()
}

#[tokio::test]
async fn a_new_agent_keeps_its_id_and_starts_with_the_top_level_rules() {
    let engine = engine(&[]);
    let snapshot = apply(&engine, Agents, |agents| {
        agents.configure(|settings| settings.permissions.push_back(Rule::new("bash", "*", Effect::Deny)));
        agents.update("review", |agent| agent.id = "other".into());
    });
    let expected = json!([{"id": "review", "request": {"headers": {}, "body": {}}, "mode": "all", "hidden": false,
        "permissions": [{"action": "bash", "resource": "*", "effect": "deny"}]}]);
    assert_eq!(to_value(snapshot.await.agents()).unwrap(), expected);
}

#[tokio::test]
async fn the_default_agent_is_one_that_the_user_could_pick() {
    let engine = engine(&[]);
    let default = |snapshot: Snapshot| snapshot.default_agent().unwrap().id.to_string();
    let first = apply(&engine, Agents, |agents| {
        agents.update("helper", |agent| agent.mode = Mode::Subagent);
        agents.update("secret", |agent| agent.hidden = true);
        agents.update("plain", |_| {});
        agents.configure(|settings| settings.default = Some("helper".into()));
    });
    assert_eq!(default(first.await), "plain");
    assert_eq!(default(apply(&engine, Agents, |agents| agents.update("build", |_| {})).await), "build");
    let chosen = apply(&engine, Agents, |agents| agents.update("helper", |agent| agent.mode = Mode::Primary));
    assert_eq!(default(chosen.await), "helper");
}

#[test]
fn bad_values_are_refused() {
    for (color, valid) in [("#00ffAA", true), ("accent", true), ("#fff", false), ("red", false), ("#ééé", false)] {
        assert_eq!(Agents::check(&Agent { color: Some(color.into()), ..Agent::default() }).is_ok(), valid, "{color}");
    }
    assert!(Agents::check(&Agent { steps: Some(0), ..Agent::default() }).is_err());
    assert!(from_value::<Agent>(json!({"mode": "nope"})).is_err());
    let error = from_value::<Request>(json!({"headers": {"x-retry": 3}})).unwrap_err();
    assert!(error.to_string().contains("x-retry"));
}

#[test]
fn the_last_matching_rule_decides() {
    let rules = [
        Rule::new("*", "*", Effect::Allow),
        Rule::new("read", "*.env", Effect::Ask),
        Rule::new("bash", "git push *", Effect::Deny),
        Rule::new("edit", "*", Effect::Deny),
        Rule::new("db_?", "*", Effect::Deny),
        Rule::new("db_r", "public.*", Effect::Allow),
    ];
    for (action, resource, effect) in [
        ("read", "a/b.env", Effect::Ask),
        ("read", "b.env.example", Effect::Allow),
        ("bash", "git push", Effect::Deny),
        ("bash", "git push origin\nmain", Effect::Deny),
        ("bash", "git pushy", Effect::Allow),
        ("Edit", "a", Effect::Allow),
        ("db_é", "a", Effect::Deny),
    ] {
        assert_eq!(Rule::evaluate(&rules, action, resource), Some(effect), "{action} {resource}");
    }
    assert_eq!(Agent::default().permission("read", "a"), Effect::Ask);
    let tools = ["write", "apply_patch", "bash", "db_w", "db_r", "db_ww"];
    assert_eq!(tools.map(|id| Rule::hides_tool(&rules, id)), [true, true, false, true, false, false]);
}

#[test]
fn equality_heeds_key_order_at_any_depth() {
    assert_eq!(object(json!({"a": [{"x": 1, "y": 2}]})), object(json!({"a": [{"x": 1, "y": 2}]})));
    assert_ne!(object(json!({"a": [{"x": 1, "y": 2}]})), object(json!({"a": [{"y": 2, "x": 1}]})));
    assert_ne!(Json::from(json!({"a": 1, "b": 2})), Json::from(json!({"b": 2, "a": 1})));
    let mut emptied = object(json!({"a": 1}));
    emptied.remove("a");
    assert_eq!(emptied, Object::default());
}

#[tokio::test]
async fn a_provider_is_available_by_key_connection_and_policy() {
    let engine = engine(&[("SET", "secret"), ("EMPTY", "")]);
    apply(&engine, Integrations, |integrations| {
        for (id, name) in [("connected", "SET"), ("locked", "EMPTY"), ("inline", "X"), ("header", "X"), ("blank", "X")]
        {
            integrations.update_method(id, Method::Env { names: [name.into()].into() });
        }
    })
    .await;
    let snapshot = apply(&engine, Catalog, |catalog| {
        for id in ["free", "connected", "locked", "denied"] {
            catalog.update_provider(id, |_| {});
        }
        catalog.update_provider("inline", |it| it.request.body.insert("apiKey", "k"));
        catalog.update_provider("header", |it| it.request.headers.insert("Authorization", "Bearer k"));
        catalog.update_provider("blank", |it| it.request.headers.insert("Authorization", "Bearer "));
        catalog.update_provider("borrower", |it| it.integration_id = Some("connected".into()));
        catalog.update_provider("orphan", |it| it.integration_id = Some("missing".into()));
        catalog.update_provider("off", |it| it.disabled = Some(true));
        catalog.configure(|settings| settings.policies.push_back(Rule::new("provider.use", "den*", Effect::Deny)));
    });
    let snapshot = snapshot.await;
    assert_eq!(column(snapshot.providers(), "id"), ["free", "connected", "inline", "header", "borrower"]);

    let connection = snapshot.active_connection("connected").unwrap();
    assert_eq!(
        to_value(snapshot.resolve(&connection).await.unwrap()).unwrap(),
        json!({"type": "key", "key": "secret"})
    );
    snapshot.env().remove("SET");
    assert_eq!(snapshot.resolve(&connection).await.unwrap(), None);
    assert_eq!(column(snapshot.providers(), "id"), ["free", "inline", "header"]);
}

#[tokio::test]
async fn models_are_served_merged_without_live_markers() {
    let engine = engine(&[]);
    let snapshot = apply(&engine, Catalog, |catalog| {
        catalog.update_provider("lab", |lab| {
            lab.api = Api::Aisdk { package: "a".into(), url: None, settings: Some(object(json!({"x": 1, "y": 1}))) };
            lab.request.body = object(json!({"baseURL": "https://lab", "seed": 1, "fetch": {"$live": 7}}));
        });
        catalog
            .update_model("lab", "plain", |model| model.cost.push(Cost { input: 1.0, output: 2.5, ..Cost::default() }));
        catalog.update_model("lab", "own", |model| {
            model.api.api = Api::Aisdk { package: "b".into(), url: None, settings: Some(object(json!({"y": 2}))) };
            model.request.body.insert("seed", 2);
            model.time.released = 5.0;
        });
        catalog.update_model("lab", "off", |model| model.enabled = false);
    });
    let snapshot = snapshot.await;
    let models = to_value(snapshot.models()).unwrap();
    assert_eq!(column(&models, "id"), ["own", "plain"]);
    let api = json!({"id": "own", "type": "aisdk", "package": "b", "url": "https://lab", "settings": {"x": 1, "y": 2}});
    assert_eq!((&models[0]["api"], &models[0]["request"]["body"]), (&api, &json!({"seed": 2})));
    let plain = json!({"id": "plain", "providerID": "lab", "name": "plain",
        "api": {"id": "plain", "type": "aisdk", "package": "a", "url": "https://lab", "settings": {"x": 1, "y": 1}},
        "capabilities": {"tools": false, "input": [], "output": []}, "request": {"headers": {}, "body": {"seed": 1}},
        "variants": [], "time": {"released": 0}, "cost": [{"input": 1, "output": 2.5, "cache": {"read": 0, "write": 0}}],
        "status": "active", "enabled": true, "limit": {"context": 0, "output": 0}});
    assert_eq!(models[1], plain);
    assert_eq!(from_value::<Vec<Model>>(models).unwrap(), snapshot.models());

    let default = |snapshot: Snapshot| snapshot.default_model().unwrap().id.to_string();
    assert_eq!(default(apply(&engine, Catalog, |it| it.set_default_model("lab", "off")).await), "own");
    assert_eq!(default(apply(&engine, Catalog, |it| it.set_default_model("lab", "plain")).await), "plain");
}

#[tokio::test]
async fn the_small_model_is_recent_cheap_and_preferably_named_so() {
    let engine = engine(&[]);
    let snapshot = apply(&engine, Catalog, |catalog| {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as f64;
        let models = [
            ("gemini", 0.5, 9.0),
            ("a-mini", 2.0, 9.0),
            ("b-Flash", 1.0, 9.0),
            ("free-mini", 0.0, 9.0),
            ("old-nano", 0.1, 600.0),
        ];
        for provider in ["lab", "azure"] {
            for (id, input, days) in models {
                catalog.update_model(provider, id, |model| {
                    model.capabilities = from_value(json!({"input": ["text"], "output": ["text"]})).unwrap();
                    model.cost.push(Cost { input, ..Cost::default() });
                    model.time.released = now - days * 86_400_000.0;
                });
            }
        }
        catalog.update_model("opencode", "gpt-5-nano", |_| {});
    });
    let snapshot = snapshot.await;
    let small = ["lab", "azure", "opencode"].map(|provider| snapshot.small_model(provider).map(|model| model.id));
    assert_eq!(small, [Some("b-Flash".into()), None, Some("gpt-5-nano".into())]);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn models_behave_as_an_ordered_map(edits in prop::collection::vec((0..300u32, 0..4u8), 0..200)) {
        let model = |id: u32, name: u8| Model { name: name.to_string().into(), ..Model::new("p", id.to_string()) };
        let mut naive: Vec<_> = (0..200).map(|id| model(id, 1)).collect();
        let mut models: Models = naive.iter().cloned().collect();
        for (id, name) in edits {
            let (naive_before, before, edit) = (naive.clone(), models.clone(), model(id, name));
            match naive.iter().position(|listed| listed.id == edit.id) {
                Some(at) if name == 0 => drop(naive.remove(at)),
                Some(at) => naive[at] = edit.clone(),
                None if name == 0 => {}
                None => naive.push(edit.clone()),
            }
            if name == 0 { models.remove(&edit.id) } else { models.insert(edit) }
            prop_assert_eq!(models == before, naive == naive_before);
            prop_assert!(before.iter().map(Arc::as_ref).eq(&naive_before));
        }
        prop_assert_eq!(&models, &naive.iter().cloned().collect());
        prop_assert_ne!(&models, &naive.iter().rev().cloned().collect());
    }
}

#[tokio::test]
async fn integrations_sort_by_name_and_replace_methods_in_place() {
    let engine = engine(&[]);
    let snapshot = apply(&engine, Integrations, |integrations| {
        let oauth = |id: &str, label: &str| from_value(json!({"type": "oauth", "id": id, "label": label})).unwrap();
        for id in ["zed", "Éclair", "borrower"] {
            integrations.update(id, |_| {});
        }
        for method in [oauth("web", "Old"), Method::Key(KeyMethod::default()), oauth("device", ""), oauth("web", "New")]
        {
            integrations.update_method("Acme", method);
        }
        integrations.remove_method("Acme", &oauth("device", "any"));
        integrations.remove_method("missing", &oauth("device", "any"));
    });
    let list = to_value(snapshot.await.integrations()).unwrap();
    assert_eq!(column(&list, "id"), ["Acme", "borrower", "Éclair", "zed"]);
    assert_eq!(list[0]["methods"], json!([{"type": "oauth", "id": "web", "label": "New"}, {"type": "key"}]));
}

#[test]
fn repositories_get_a_folder_or_are_refused() {
    let folder = |text, branch| Repository::parse(text, branch).ok().map(|repository| repository.folder);
    for (text, expected) in [
        ("owner/repo", "github.com/owner/repo"),
        (" github:owner/repo/ ", "github.com/owner/repo"),
        ("git+https://Git.Example/a/b/c.git#readme", "git.example/a/b/c"),
        ("git@git.example:team/repo.git", "git.example/team/repo"),
        ("localhost/repo", "localhost/repo"),
        ("ssh://git@git.example:2222/team/repo", "git.example/2222/team/repo"),
    ] {
        assert_eq!(folder(text, None).as_deref(), Some(expected), "{text}");
    }
    assert_eq!(folder("a/b", Some("release/1.0")).unwrap(), "github.com/a/b@release%2F1.0");
    for text in [
        "repo",
        "a/b/c",
        "file:///etc",
        "file:/etc",
        "-o:x",
        "-u@host:x",
        "a.b/../c",
        "../a",
        "a.b/c d",
        "ext::sh",
        "a.b/...git",
    ] {
        assert_eq!(folder(text, None), None, "{text}");
    }
    for branch in ["-b", "a..b", "a b", ""] {
        assert_eq!(folder("a/b", Some(branch)), None, "{branch}");
    }
}

#[tokio::test]
async fn an_unusable_reference_is_reported_and_left_out() {
    let engine = engine(&[("XDG_DATA_HOME", "/data")]);
    let snapshot = apply(&engine, References, |references| {
        for (name, repository) in [("good", "a/b"), ("bad", "nonsense")] {
            references.add(name, from_value(json!({"type": "git", "repository": repository})).unwrap());
        }
    });
    assert_eq!(column(snapshot.await.references(), "path"), ["/data/opencode/repos/github.com/a/b"]);
    assert_eq!(column(engine.problems(), "code"), ["invalid-reference"]);
}

#[tokio::test]
async fn a_rust_tool_gets_typed_arguments() {
    #[derive(serde::Deserialize)]
    struct Args {
        count: usize,
    }
    let tool = Tool::new("dots", "", json!({}), |args: Args, _| async move { Ok(".".repeat(args.count)) });
    let call = |args| tool.execute.call((args, ToolContext::default()));
    assert_eq!(call(json!({"count": 3})).await.unwrap().output, "...");
    assert!(call(json!({"count": "3"})).await.unwrap_err().to_string().starts_with("invalid arguments: count:"));
}

#[test]
fn a_typed_hook_record_keeps_unknown_fields() {
    let output = json!({"options": {}, "topP": 0.5, "custom": [1]});
    assert_eq!(to_value(from_value::<hooks::ParamsOutput>(output.clone()).unwrap()).unwrap(), output);
}

#[test]
fn a_v1_edit_changes_only_what_it_touches() {
    let mut model = Model::new("lab", "m");
    model.variants.push(Variant { id: "high".into(), headers: object(json!({"x": "y"})), ..Variant::default() });
    let (original, mut v1) = (model.clone(), model.to_v1());
    model.edit_v1(&v1).unwrap();
    assert_eq!(model, original);

    v1["cost"]["input"] = json!(3);
    v1["release_date"] = json!("2025-01-02");
    v1["capabilities"]["input"]["text"] = json!(true);
    v1["variants"]["high"] = json!({"effort": "high"});
    model.edit_v1(&v1).unwrap();
    assert_eq!(model.to_v1(), v1);
    assert_eq!((model.time.released, &model.variants[0].headers), (1_735_776_000_000.0, &original.variants[0].headers));
    assert!(model.edit_v1(&json!({"limit": {"context": "big"}})).unwrap_err().starts_with("limit.context:"));
}
