//! The built-in provider plugins, against mock servers.

use std::{collections::HashMap, os::unix::fs::PermissionsExt};

use axum::{Json, http::StatusCode, response::IntoResponse};
use base64::prelude::*;
use futures_util::TryStreamExt;
use plugfold::{
    Runtime,
    builtin::{
        Options,
        auth::{OauthClient, Question},
    },
    domains::{Callback, FetchRequest},
};
use serde_json::{Value, json};
use url::Url;

use crate::{
    mock::{AUTH_FILE, Mock},
    support::{Project, find, mentions},
};

/// A project whose models file has this provider with these models, and whose config points it at `mock`.
fn project(id: &str, models: &[&str], mock: &Mock) -> Project {
    let model = |id: &&str| {
        (
            id.to_string(),
            json!({"id": id, "name": id, "cost": {"input": 1, "output": 2}, "limit": {"context": 9, "output": 9}}),
        )
    };
    let models: serde_json::Map<_, _> = models.iter().map(model).collect();
    let listed = json!({id: {"id": id, "name": id, "env": ["KEY"], "api": mock.url, "npm": "@ai-sdk/openai-compatible", "models": models}});
    let config =
        json!({"provider": {id: {"options": {"oauth": {"clientId": "ours", "issuer": mock.url, "apiUrl": mock.url}}}}});
    Project::with(&[("../models.json", &listed.to_string()), ("opencode.json", &config.to_string())]).cold()
}

/// Logs in by the first method as a browser would, first calling back as a stranger. Returns the query of the login page.
async fn browse(runtime: &Runtime, id: &str, reply: &'static str) -> Result<HashMap<String, String>, plugfold::Error> {
    let (sender, page) = std::sync::mpsc::channel();
    let user = Callback::new(move |question| {
        let sender = sender.clone();
        async move {
            let Question::Visit { url, .. } = question else { return Ok("answer".into()) };
            let query: HashMap<_, _> = Url::parse(&url)?.query_pairs().into_owned().collect();
            let client = plugfold_io::http::builder(&Default::default())?.build()?;
            for (state, status) in [("forged", 400), (&query["state"], 200)] {
                assert_eq!(
                    client.get(format!("{}?state={state}&{reply}", query["redirect_uri"])).send().await?.status(),
                    status
                );
            }
            sender.send(query)?;
            Ok(String::new())
        }
    });
    runtime.login(id, runtime.auth().methods(id)?.remove(0), user).await?;
    Ok(page.recv().unwrap())
}

async fn post(runtime: &Runtime, id: &str, url: String, body: Value) -> Vec<u8> {
    let headers = vec![("Authorization".into(), "Bearer placeholder".into()), ("api-key".into(), "placeholder".into())];
    let request = FetchRequest { method: "POST".into(), url, headers, body: Some(body.to_string().into()) };
    let fetch = runtime.provider_options(id).await.unwrap().fetch.unwrap();
    fetch.call(request).await.unwrap().body.try_concat().await.unwrap()
}

fn model_ids(runtime: &Runtime) -> Vec<String> {
    runtime.snapshot().models().iter().map(|model| model.id.to_string()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_browser_login_is_renewed_and_reaches_codex() {
    let claims = BASE64_URL_SAFE_NO_PAD
        .encode(json!({"https://api.openai.com/auth": {"chatgpt_account_id": "team"}}).to_string());
    let mock = Mock::start(move |seen, earlier| match (&*seen.path, earlier) {
        ("/oauth/token", 0) => {
            Json(json!({"access_token": format!("h.{claims}.s"), "refresh_token": "r1", "expires_in": 60}))
                .into_response()
        }
        ("/oauth/token", _) => {
            Json(json!({"access_token": "a2", "refresh_token": "r2", "expires_in": 3600})).into_response()
        }
        _ => "reply".into_response(),
    })
    .await;
    let project = project("openai", &["gpt-4o", "gpt-5.4", "gpt-5.10", "gpt-5.5-pro"], &mock);
    let runtime = project.library().await;
    mentions(browse(&runtime, "openai", "error=access_denied").await.unwrap_err(), &["access_denied"]);
    let page = browse(&runtime, "openai", "code=granted").await.unwrap();

    let exchange = &mock.seen("/oauth/token")[0].form;
    let challenge = BASE64_URL_SAFE_NO_PAD
        .encode(ring::digest::digest(&ring::digest::SHA256, exchange["code_verifier"].as_bytes()));
    assert_eq!([&exchange["code"], &exchange["client_id"], &challenge], ["granted", "ours", &page["code_challenge"]]);
    assert_eq!(exchange["redirect_uri"], page["redirect_uri"]);
    assert_eq!([&page["code_challenge_method"], &exchange["grant_type"]], ["S256", "authorization_code"]);
    assert_eq!(model_ids(&runtime), ["gpt-5.4", "gpt-5.10"]);
    assert_eq!(runtime.snapshot().models()[0].cost[0].input, 0.0);

    assert_eq!(post(&runtime, "openai", format!("{}/v1/responses", mock.url), json!({})).await, b"reply");
    let sent = &mock.seen("/responses")[0];
    assert_eq!(
        ["authorization", "chatgpt-account-id", "api-key"].map(|name| sent.header(name)),
        [Some("Bearer a2"), Some("team"), None]
    );
    assert_eq!(mock.seen("/oauth/token")[1].form["refresh_token"], "r1");
    assert_eq!([&project.stored()["openai"]["refresh"], &project.stored()["openai"]["accountId"]], ["r2", "team"]);

    runtime.auth().logout("openai").await.unwrap();
    assert_eq!(model_ids(&runtime), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_embedders_client_beats_the_configs() {
    let mock = Mock::start(|_, _| Json(json!({"access_token": "a"})).into_response()).await;
    let project = project("xai", &[], &mock);
    let client = OauthClient { client_id: Some("host".into()), issuer: Some(mock.url.clone()), ..Default::default() };
    let builder = project.builder().project_options(|it| Options { auth: it.auth.with_client("xai", client), ..it });
    assert_eq!(browse(&builder.open().await.unwrap(), "xai", "code=c").await.unwrap()["client_id"], "host");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_device_login_says_why_and_stores_nothing() {
    let mock = Mock::start(|seen, _| match &*seen.path {
        "/oauth2/token" => {
            (StatusCode::BAD_REQUEST, Json(json!({"error": "access_denied", "error_description": "no plan"})))
                .into_response()
        }
        _ => Json(json!({"device_code": "d", "user_code": "u", "verification_uri": "", "expires_in": 600}))
            .into_response(),
    })
    .await;
    let project = project("xai", &[], &mock);
    mentions(project.run(&["auth", "login", "xai", "-m", "device"]).stderr, &["access_denied (no plan)"]);
    assert_eq!((&*mock.seen("/oauth2/token")[0].form["device_code"], project.path(AUTH_FILE).exists()), ("d", false));
}

#[tokio::test(flavor = "multi_thread")]
async fn openai_has_a_device_login_of_its_own() {
    let mock = Mock::start(|seen, earlier| match (&*seen.path, earlier) {
        ("/api/accounts/deviceauth/usercode", _) => {
            Json(json!({"device_auth_id": "d", "user_code": "AB-12", "interval": "0"})).into_response()
        }
        ("/api/accounts/deviceauth/token", 0) => StatusCode::FORBIDDEN.into_response(),
        ("/api/accounts/deviceauth/token", _) => {
            Json(json!({"authorization_code": "c", "code_verifier": "v".repeat(43)})).into_response()
        }
        _ => Json(json!({"access_token": "a", "refresh_token": "r"})).into_response(),
    })
    .await;
    let project = project("openai", &[], &mock);
    assert_eq!(project.run(&["auth", "login", "openai"]).code, Some(2));
    mentions(
        project.run(&["auth", "login", "openai", "--method", "chatgpt-headless"]).stderr,
        &["AB-12", "/codex/device"],
    );
    assert_eq!(mock.seen("/oauth/token")[0].form["code_verifier"], "v".repeat(43));
    assert_eq!(project.stored()["openai"]["refresh"], "r");
}

#[tokio::test(flavor = "multi_thread")]
async fn copilot_logs_in_by_device_code_and_lists_the_accounts_models() {
    let mock = Mock::start(|seen, earlier| {
        let abilities = json!({"limits": {"max_prompt_tokens": 100, "max_output_tokens": 10}, "supports": {"tool_calls": true}});
        let page = format!("http://{}/device", seen.header("host").unwrap());
        let body = match (&*seen.path, earlier) {
            ("/login/device/code", _) => json!({"device_code": "d", "user_code": "AB-12", "verification_uri": page, "expires_in": 600, "interval": 0}),
            ("/login/oauth/access_token", 0) => json!({"error": "authorization_pending"}),
            ("/login/oauth/access_token", _) => json!({"access_token": "token", "token_type": "bearer"}),
            _ => json!({"data": [{"id": "new", "capabilities": abilities}, {"id": "barred", "capabilities": abilities, "policy": {"state": "disabled"}}]}),
        };
        Json(body).into_response()
    })
    .await;
    let project = project("github-copilot", &["old"], &mock);
    mentions(project.answer(&["auth", "login", "github-copilot", "-m", "device"], "github.com\n").stderr, &["AB-12"]);
    assert_eq!(
        [&project.stored()["github-copilot"]["refresh"], &project.stored()["github-copilot"]["expires"]],
        [&json!("token"), &json!(0)]
    );

    let runtime = project.library().await;
    assert_eq!((model_ids(&runtime), mock.seen("/models").len()), (vec!["new".into()], 1));
    let picture = json!({"role": "user", "content": [{"type": "tool_result", "content": [{"type": "image"}]}]});
    for message in [json!({"role": "user", "content": "hi"}), picture] {
        post(&runtime, "github-copilot", format!("{}/chat", mock.url), json!({"messages": [message]})).await;
    }
    let sent = mock.seen("/chat");
    let headers =
        |index: usize| ["authorization", "x-initiator", "copilot-vision-request"].map(|name| sent[index].header(name));
    assert_eq!(
        [headers(0), headers(1)],
        [[Some("Bearer token"), Some("user"), None], [Some("Bearer token"), Some("agent"), Some("true")]]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn each_browser_login_gives_its_providers_options() {
    let mock = Mock::start(|seen, _| match &*seen.path {
        "/token" => Json(json!({"api_key": "granted", "api_key_expires_in": null})).into_response(),
        _ => Json(json!({"access_token": "granted", "refresh_token": "r", "model_routers": [{"name": "cheap"}]}))
            .into_response(),
    })
    .await;
    for (id, options) in [
        ("gitlab", json!({"apiKey": "granted", "instanceUrl": "answer"})),
        ("poe", json!({"apiKey": "granted"})),
        ("digitalocean", json!({"apiKey": "granted"})),
        ("xai", json!({"apiKey": "oauth"})),
        ("snowflake-cortex", json!({"apiKey": "oauth", "account": "answer"})),
    ] {
        let project = project(id, &[], &mock);
        let runtime = project.library().await;
        let page = browse(&runtime, id, "code=c").await.unwrap();
        assert_eq!(Value::from(runtime.provider_options(id).await.unwrap().options), options, "{id}");
        assert_eq!(model_ids(&runtime) == ["router:cheap"], id == "digitalocean");
        if id == "snowflake-cortex" {
            assert_eq!(page["scope"], "refresh_token session:role:answer");
            post(&runtime, id, format!("{}/chat", mock.url), json!({"max_tokens": 5})).await;
            assert_eq!(mock.seen("/chat")[0].json(), json!({"max_completion_tokens": 5}));
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn modal_lists_its_models_on_install_and_never_at_start() {
    let listed = json!({"data": [{"id": "mine", "base_model_id": "base", "pricing": {"prompt": "0.5"}}]});
    let mock = Mock::start(move |_, _| Json(listed.clone()).into_response()).await;
    let project = project("modal", &["base"], &mock).var("MODAL_PROXY_TOKEN", "token").var("KEY", "token");
    let runtime = project.library().await;
    assert_eq!((model_ids(&runtime), mock.seen("/").len()), (vec!["base".into()], 0));
    assert_eq!(runtime.refresh().await.problems, []);
    let model = runtime.snapshot().model("modal", "mine").unwrap();
    assert_eq!((model.cost[0].input, model.cost[0].output, model.limit.context), (5e5, 2.0, 9));
}

#[tokio::test(flavor = "multi_thread")]
async fn azure_asks_its_cli_for_a_token_once() {
    let mock = Mock::start(|_, _| ().into_response()).await;
    let script =
        "#!/bin/sh\necho run >> \"$HOME/runs\"\necho '{\"accessToken\": \"entra\", \"expires_on\": 99999999999}'\n";
    let project = Project::with(&[("bin/az", script)]);
    std::fs::set_permissions(project.path("bin/az"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = project.path("bin");
    let project = project.var("PATH", path.to_str().unwrap());
    project.run(&["auth", "login", "azure", "-m", "entra", "-i", "resourceName=models"]).ok();
    let runtime = project.library().await;
    for _ in 0..2 {
        post(&runtime, "azure", mock.url.clone(), json!({})).await;
    }
    assert_eq!(
        ["authorization", "api-key"].map(|name| mock.seen("/")[1].header(name).map(String::from)),
        [Some("Bearer entra".into()), None]
    );
    assert_eq!(project.read("../home/runs"), "run\nrun\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_client_id_there_are_only_keys() {
    let stored = json!({"poe": {"type": "oauth", "access": "a", "refresh": "a", "expires": 1}});
    let project = Project::with(&[(AUTH_FILE, &stored.to_string())])
        .var("CLOUDFLARE_ACCOUNT_ID", "known")
        .var("CEREBRAS_API_KEY", "c");
    assert!(find(&project.list("integration"), "xai").is_none());
    mentions(project.run(&["auth", "login", "xai", "-m", "browser"]).stderr, &["it has key (API key)"]);
    project.answer(&["auth", "login", "cloudflare-ai-gateway"], "main\nsecret\n").ok();

    let runtime = project.library().await;
    let options = async |id| runtime.provider_options(id).await.map(|loaded| Value::from(loaded.options));
    assert_eq!(options("cloudflare-ai-gateway").await.unwrap(), json!({"apiKey": "secret", "gatewayId": "main"}));
    assert_eq!(options("cerebras").await.unwrap(), json!({"apiKey": "c"}));
    mentions(options("poe").await.unwrap_err(), &["expired"]);
}

#[test]
fn hooks_apply_to_their_own_provider_unless_disabled() {
    let input = |provider, id| json!({"sessionID": "s", "model": {"providerID": provider, "api": {"id": id}}});
    let project = Project::with(&[]);
    let server = project.serve(&[]);
    for (provider, model, options, kept) in [
        ("openai", "any", json!({}), false),
        ("github-copilot", "gpt-5", json!({}), false),
        ("github-copilot", "claude", json!({}), true),
        ("cerebras", "any", json!({"max_completion_tokens": 1}), false),
        ("cerebras", "any", json!({}), true),
        ("other", "gpt-5", json!({}), true),
    ] {
        let output =
            server.hook("chat.params", input(provider, model), json!({"maxOutputTokens": 5, "options": options}));
        assert_eq!(output["output"]["maxOutputTokens"] == 5, kept, "{provider} {model}");
    }
    let headers = |server: &crate::support::Server| {
        server.hook("chat.headers", input("openai", "any"), json!({"headers": {}}))["output"]["headers"].take()
    };
    assert_eq!([&headers(&server)["originator"], &headers(&server)["session-id"]], ["opencode", "s"]);
    let provider = json!({"provider": {"id": "github-copilot", "models": {"gpt-4o": 1, "gpt-4.1": 2}}});
    assert_eq!(server.hook("experimental.provider.small_model", provider, json!({}))["output"]["model"], 2);
    assert_eq!(headers(&project.var("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1").serve(&[])), json!({}));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_setting_is_never_taken_for_the_key_and_fills_the_address() {
    const ID: &str = "cloudflare-workers-ai";
    let names = ["CLOUDFLARE_ACCOUNT_ID", "CLOUDFLARE_API_KEY"];
    let listed = json!({ID: {"id": ID, "name": ID, "env": names, "api": "http://localhost/${CLOUDFLARE_ACCOUNT_ID}/v1", "models": {}}});
    let project = || Project::with(&[("../models.json", &listed.to_string())]);
    let (answered, set) = (project(), project().var(names[0], "team").var(names[1], "secret"));
    answered.answer(&["auth", "login", ID], "team\nsecret\n").ok();
    for project in [answered, set] {
        let options = project.library().await.provider_options(ID).await.unwrap().options;
        assert_eq!(
            ["apiKey", "baseURL"].map(|key| options.text(key)),
            [Some("secret"), Some("http://localhost/team/v1")]
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_sdk_gets_the_key_that_the_config_has_and_may_lie_inside_a_package() {
    let sdk = "export const createIt = ({ apiKey }) => ({ languageModel: () => ({ doGenerate: async () => apiKey }) })";
    let provider =
        json!({"npm": "@ai-sdk/google-vertex/anthropic", "options": {"apiKey": "mine"}, "models": {"m": {}}});
    let project = Project::with(&[
        ("opencode.json", &json!({"provider": {"acme": provider}}).to_string()),
        ("node_modules/@ai-sdk/google-vertex/package.json", r#"{"exports": {"./anthropic": "./inner.mjs"}}"#),
        ("node_modules/@ai-sdk/google-vertex/inner.mjs", sdk),
    ]);
    let runtime = project.library().await;
    assert_eq!(runtime.language_model("acme", "m").await.unwrap().generate(json!({})).await.unwrap(), "mine");
}

#[tokio::test(flavor = "multi_thread")]
async fn vertex_requests_are_signed_with_each_kind_of_default_credentials() {
    use ring::signature::{RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};

    let pem = include_str!("../../js/web/tests/scripts/localhost-key.pem");
    let mock = Mock::start(|_, _| Json(json!({"access_token": "signed", "expires_in": 3600})).into_response()).await;
    let (token_uri, url) = (format!("{}/token", mock.url), format!("{}/chat", mock.url));
    for (credentials, token) in [
        (json!({"type": "service_account", "private_key": pem, "token_uri": token_uri}), "Bearer signed"),
        (
            json!({"type": "authorized_user", "refresh_token": "r", "client_id": "i", "client_secret": "s", "token_uri": token_uri}),
            "Bearer signed",
        ),
        (json!({"type": "external_account"}), "Bearer printed"),
    ] {
        let project = Project::with(&[
            ("../home/.config/gcloud/application_default_credentials.json", &credentials.to_string()),
            ("bin/gcloud", "#!/bin/sh\necho printed\n"),
        ]);
        std::fs::set_permissions(project.path("bin/gcloud"), PermissionsExt::from_mode(0o755)).unwrap();
        let path = project.path("bin");
        let project = project.var("PATH", path.to_str().unwrap());
        let fetch = project.library().await.provider_options("google-vertex").await.unwrap().fetch.unwrap();
        for (own, sent) in [(None, token), (Some("Bearer own"), "Bearer own"), (None, token)] {
            let headers = own.map(|own| ("Authorization".into(), own.into())).into_iter().collect();
            fetch.call(FetchRequest { method: "GET".into(), url: url.clone(), headers, body: None }).await.unwrap();
            assert_eq!(mock.seen("/chat").pop().unwrap().header("authorization"), Some(sent));
        }
    }
    let [account, user] = &mock.seen("/token")[..] else { panic!("each token is asked for once") };
    assert_eq!(user.form["refresh_token"], "r");
    let der = BASE64_STANDARD.decode(pem.lines().filter(|line| !line.starts_with('-')).collect::<String>()).unwrap();
    let (text, signature) = account.form["assertion"].rsplit_once('.').unwrap();
    UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, RsaKeyPair::from_pkcs8(&der).unwrap().public())
        .verify(text.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap())
        .unwrap();
}
