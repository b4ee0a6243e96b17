//! The models file, the normalisers and provider policy.

use plugfold_builtin::Attribution;
use serde_json::{Value, json};

use crate::support::{Running, Site};

fn with_models(models: &Value, config: &Value) -> Site {
    Site::new(&[("~/.cache/opencode/models.json", &format!("{models:#}")), ("opencode.json", &config.to_string())])
}

fn models(it: &Running) -> Vec<String> {
    it.engine.snapshot().models().iter().map(|model| format!("{}/{}", model.provider_id, model.id)).collect()
}

#[tokio::test]
async fn a_bad_model_or_provider_costs_only_itself() {
    let file = json!({
        "p": { "id": "p", "models": { "bad": { "limit": "wide" }, "good": { "experimental": true } } },
        "q": { "id": "q", "env": 3 },
    });
    let it = with_models(&file, &json!({})).load().await;
    assert_eq!(models(&it), ["p/good"]);
    assert_eq!(it.codes().await, ["models-invalid models.json:15", "models-invalid models.json:6"]);
}

#[tokio::test]
async fn a_key_counts_wherever_it_is() {
    let paid = json!({ "paid": { "cost": { "input": 1, "output": 1 } } });
    let file = json!({
        "opencode": { "id": "opencode", "env": ["OPENCODE_API_KEY"], "models": paid },
        "openai": { "id": "openai", "env": ["OPENAI_API_KEY"], "models": paid },
    });
    assert_eq!(models(&with_models(&file, &json!({})).load().await), [""; 0]);
    let config = json!({ "provider": {
        "opencode": { "options": { "apiKey": "k" } },
        "openai": { "npm": "@ai-sdk/openai", "options": { "apiKey": "k" } },
    }});
    assert_eq!(models(&with_models(&file, &config).load().await), ["opencode/paid", "openai/paid"]);
    let stored = with_models(&file, &json!({}));
    stored.write("~/.local/share/opencode/auth.json", r#"{"opencode": {"type": "api", "key": "k"}}"#);
    assert_eq!(models(&stored.load().await), ["opencode/paid"]);
}

#[tokio::test]
async fn attribution_is_the_hosts_own_or_absent() {
    let site = with_models(&json!({ "v": { "id": "v", "npm": "@ai-sdk/vercel" } }), &json!({}));
    let headers = |it: Running| json!(it.engine.snapshot().providers()[0].request.headers);
    assert_eq!(headers(site.load().await), json!({}));
    let host = Attribution {
        url: "https://host.example/".into(),
        id: "host".into(),
        name: "Host".into(),
        version: "1".into(),
    };
    let it = site.load_with(|options| options.attribution = Some(host)).await;
    assert_eq!(headers(it), json!({ "http-referer": "https://host.example/", "x-title": "host" }));
}

#[tokio::test]
async fn neither_a_project_nor_a_hook_lifts_a_global_denial() {
    let policy = |effect, resource| json!([{ "effect": effect, "action": "provider.use", "resource": resource }]);
    let project = json!({
        "provider": { "a": {}, "b": {}, "c": {} }, "enabled_providers": ["a", "b"],
        "experimental": { "policies": policy("allow", "*") },
    });
    let site = with_models(&json!({}), &project);
    site.write(
        "~/.config/opencode/opencode.json",
        json!({ "experimental": { "policies": policy("deny", "a") } }).to_string(),
    );
    let ids = |it: Running| it.engine.snapshot().providers().iter().map(|it| it.id.to_string()).collect::<Vec<_>>();
    assert_eq!(ids(site.load().await), ["b"]);
    site.write(".opencode/plugins/p.js", r#"set /enabled_providers ["a", "c"]"#);
    assert_eq!(ids(site.load().await), ["c"]);
}

#[tokio::test]
async fn glm_gets_its_efforts_first_and_keeps_its_own() {
    let model =
        json!({ "provider": { "npm": "@ai-sdk/openai-compatible" }, "variants": { "low": {}, "max": { "own": 1 } } });
    let it = with_models(&json!({}), &json!({ "provider": { "z": { "models": { "GLM-5.2": model } } } })).load().await;
    let variants =
        it.engine.snapshot().models()[0].variants.iter().map(|it| json!([it.id, it.body])).collect::<Value>();
    assert_eq!(variants, json!([["high", { "reasoning_effort": "high" }], ["max", { "own": 1 }], ["low", {}]]));
}
