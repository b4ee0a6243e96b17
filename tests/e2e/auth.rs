//! The store, logins through plugins, and renewal.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
};

use axum::{Json, body::Body, response::IntoResponse};
use futures_util::{StreamExt, future::join_all, stream};
use parking_lot::Mutex;
use plugfold::{
    BoxError, Plugin, Runtime,
    builtin::{
        Options,
        auth::{Auth, CredentialStore},
    },
    domains::{Callback, Credential, FetchRequest, Integrations, Method, OauthCredential, OauthMethod},
    plugin,
};
use serde_json::{Map, Value, json};
use tokio::sync::{Notify, Semaphore};

use crate::{
    mock::{AUTH_FILE, Mock},
    support::{Project, eventually, find, mentions},
};

fn expired(refresh: &str) -> Value {
    json!({"type": "oauth", "refresh": refresh, "access": "stale", "expires": 1, "plan": "team"})
}

fn access(credential: Option<Credential>) -> String {
    let Some(Credential::Oauth(tokens)) = credential else { panic!("{credential:?} is not OAuth") };
    tokens.access
}

/// An integration `acme` whose refresh counts its calls, and waits for a permit from `gate`.
fn rotating(calls: Arc<AtomicUsize>, gate: Arc<Semaphore>) -> Plugin {
    let refresh = Callback::new(move |old: OauthCredential| {
        let (count, gate) = (calls.fetch_add(1, SeqCst) + 1, gate.clone());
        async move {
            gate.acquire().await?.forget();
            Ok(OauthCredential {
                refresh: old.refresh + "+",
                access: format!("fresh-{count}"),
                expires: 1 << 50,
                ..Default::default()
            })
        }
    });
    let method = Method::Oauth(OauthMethod { id: "sso".into(), refresh: Some(refresh), ..Default::default() });
    plugin("acme", move |ctx| {
        ctx.derive(Integrations, method.clone(), |method, draft| draft.update_method("acme", method.clone()));
        async { Ok(()) }
    })
}

async fn open(project: &Project, plugin: Plugin) -> Runtime {
    project.builder().plugin(plugin).open().await.unwrap()
}

#[test]
fn a_key_is_stored_listed_and_forgotten() {
    let project = Project::with(&[
        ("../models.json", r#"{"acme": {"id": "acme", "name": "Acme", "env": ["ACME_KEY"], "models": {}}}"#),
        (
            AUTH_FILE,
            "\u{feff}{\r\n\"other\": {\"type\": \"passkey\", \"blob\": [1]}, \"https://corp/\": {\"type\": \"wellknown\", \"key\": \"K\", \"token\": \"t\"}}",
        ),
    ]);
    assert!(find(&project.list("provider"), "acme").is_none());
    let before = project.read(AUTH_FILE);
    assert_eq!(project.answer(&["auth", "login", "acme"], "\n").code, Some(1));
    assert_eq!(project.read(AUTH_FILE), before);

    project.answer(&["auth", "login", "acme"], " sk-very-secret\r\n").ok();
    assert_eq!(project.stored()["acme"], json!({"type": "api", "key": "sk-very-secret"}));
    assert_eq!(fs::metadata(project.path(AUTH_FILE)).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(find(&project.list("provider"), "acme").is_some());
    let listed = json!([{"id": "https://corp", "type": "wellknown", "label": "API key"}, {"id": "acme", "type": "api", "label": "API key"}]);
    assert_eq!(project.run(&["auth", "list", "--json"]).json(), listed);

    project.run(&["auth", "logout", "acme"]).ok();
    project.run(&["auth", "logout", "https://corp"]).ok();
    assert_eq!(project.stored(), json!({"other": {"type": "passkey", "blob": [1]}}));
    assert_eq!(project.run(&["auth", "logout", "acme"]).code, Some(1));
}

#[test]
fn an_unreadable_file_is_reported_and_left_alone() {
    let broken = "{\n\"acme\": {\"type\": \"api\", \"key\": \"hunter2hunter2\"},\n}";
    let project = Project::with(&[(AUTH_FILE, broken)]);
    for args in [&["auth", "login", "other"][..], &["auth", "logout", "acme"], &["check"]] {
        let ran = project.answer(args, "key\n");
        assert_eq!(ran.code, Some(1));
        mentions(format!("{ran:?}"), &["auth.json", "line 3"]);
        assert!(!format!("{ran:?}").contains("hunter2"));
    }
    assert_eq!(project.read(AUTH_FILE), broken);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_is_renewed_once_for_all_callers_and_runtimes() {
    let project = Project::with(&[(AUTH_FILE, &json!({"acme": expired("r")}).to_string())]);
    let (calls, gate) = (Arc::new(AtomicUsize::new(0)), Arc::new(Semaphore::new(16)));
    let runtimes = join_all([(); 2].map(|()| open(&project, rotating(calls.clone(), gate.clone())))).await;
    for credential in join_all(runtimes.iter().cycle().take(16).map(|runtime| runtime.credential("acme"))).await {
        assert_eq!(access(credential.unwrap()), "fresh-1");
    }
    assert_eq!(calls.load(SeqCst), 1);
    assert_eq!(
        project.stored()["acme"],
        json!({"type": "oauth", "refresh": "r+", "access": "fresh-1", "expires": 1_u64 << 50, "plan": "team"})
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_renewal_outlives_its_caller_but_not_a_logout() {
    for logs_out in [false, true] {
        let project = Project::with(&[(AUTH_FILE, &json!({"acme": expired("r")}).to_string())]);
        let (calls, gate) = (Arc::new(AtomicUsize::new(0)), Arc::new(Semaphore::new(0)));
        let runtime = open(&project, rotating(calls.clone(), gate.clone())).await;
        let asking = runtime.clone();
        let caller = tokio::spawn(async move { asking.credential("acme").await });
        eventually("the refresh has begun", || calls.load(SeqCst) == 1);
        caller.abort();
        if logs_out {
            runtime.auth().logout("acme").await.unwrap();
        }
        gate.add_permits(1);
        runtime.close().await;
        assert_eq!(project.stored()["acme"]["refresh"], if logs_out { Value::Null } else { "r+".into() });
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn content_from_the_environment_rotates_without_touching_the_file() {
    let project =
        Project::with(&[(AUTH_FILE, "{}")]).var("OPENCODE_AUTH_CONTENT", &json!({"acme": expired("r")}).to_string());
    let calls = Arc::new(AtomicUsize::new(0));
    for _ in 0..2 {
        let runtime = open(&project, rotating(calls.clone(), Arc::new(Semaphore::new(1)))).await;
        assert_eq!(access(runtime.credential("acme").await.unwrap()), "fresh-1");
    }
    assert_eq!(project.read(AUTH_FILE), "{}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_that_a_store_refuses_is_kept_until_it_can_be_saved() {
    #[derive(Clone)]
    struct Vault(Arc<(Mutex<Option<Value>>, AtomicBool)>);

    impl CredentialStore for Vault {
        fn read(&self) -> Result<Map<String, Value>, BoxError> {
            Ok(self.0.0.lock().iter().map(|entry| ("acme".into(), entry.clone())).collect())
        }

        fn update(&self, _: &str, change: &mut dyn FnMut(&mut Option<Value>)) -> Result<(), BoxError> {
            self.0.1.load(SeqCst).then(|| change(&mut self.0.0.lock())).ok_or("the vault is sealed".into())
        }
    }

    let (project, vault) =
        (Project::with(&[]), Vault(Arc::new((Mutex::new(Some(expired("r"))), AtomicBool::new(false)))));
    let auth = Auth::new(vault.clone());
    let builder = project.builder().project_options(|options| Options { auth, ..options });
    let runtime = builder.plugin(rotating(Arc::default(), Arc::new(Semaphore::new(9)))).open().await.unwrap();
    for writable in [false, false, true] {
        vault.0.1.store(writable, SeqCst);
        assert_eq!(access(runtime.credential("acme").await.unwrap()), "fresh-1");
        assert_eq!(vault.read().unwrap()["acme"]["refresh"], if writable { "r+" } else { "r" });
    }
    mentions(format!("{:?}", runtime.problems()), &["the vault is sealed"]);
}

const V1_PLUGIN: &str = r#"
export const Acme = async ({ client }) => ({
  auth: {
    provider: "acme",
    methods: [{
      type: "oauth",
      label: "Acme account",
      prompts: [
        { type: "select", key: "site", message: "Site", options: [{ label: "Cloud", value: "cloud" }, { label: "Own", value: "own" }] },
        { type: "text", key: "host", message: "Host", when: { key: "site", op: "eq", value: "own" },
          validate: (host) => (host.includes(".") ? undefined : "needs a dot") },
      ],
      authorize: async (inputs) => ({
        url: process.env.ACME + "/login", instructions: "Paste the code", method: "code",
        callback: async (code) => code === "42"
          ? { type: "success", refresh: "r1", access: "a1", expires: 1, enterpriseUrl: inputs.host } : { type: "failed" },
      }),
    }],
    loader: async (getAuth) => ({
      baseURL: process.env.ACME,
      async fetch(url, init) {
        let auth = await getAuth()
        if (auth.expires < Date.now()) {
          const tokens = await (await fetch(process.env.ACME + "/token", { method: "POST", body: auth.refresh })).json()
          await client.auth.set({ path: { id: "acme" }, body: { type: "oauth", ...tokens, expires: Date.now() + 1e7 } })
          auth = await getAuth()
        }
        return fetch(url, { ...init, headers: { authorization: "Bearer " + auth.access } })
      },
    }),
  },
})"#;

#[tokio::test(flavor = "multi_thread")]
async fn a_v1_plugin_logs_in_rotates_and_streams_through_its_fetch() {
    let heard = Arc::new(Notify::new());
    let wait = heard.clone();
    let mock = Mock::start(move |seen, _| match &*seen.path {
        "/token" => Json(json!({"refresh": "r2", "access": "a2"})).into_response(),
        _ => {
            let wait = wait.clone();
            // The second chunk is sent only once the first has arrived.
            let last = stream::once(async move { wait.notified().await }).map(|()| "two");
            Body::from_stream(stream::iter(["one"]).chain(last).map(Ok::<_, BoxError>)).into_response()
        }
    })
    .await;
    let project = Project::with(&[(".opencode/plugin/acme.js", V1_PLUGIN)]).var("ACME", &mock.url);
    mentions(project.answer(&["auth", "login", "acme"], "own\nnodot\n").stderr, &["host: needs a dot"]);
    assert_eq!(project.answer(&["auth", "login", "acme"], "cloud\nwrong\n").code, Some(1));
    let ran = project.answer(&["auth", "login", "acme", "--input", "site=own"], "a.example\n42\n");
    mentions(&ran.stderr, &[&format!("{}/login", mock.url), "Paste the code"]);
    assert_eq!(project.stored()["acme"]["enterpriseUrl"], "a.example");

    let runtime = project.library().await;
    let loaded = runtime.provider_options("acme").await.unwrap();
    assert_eq!(loaded.options.text("baseURL"), Some(&*mock.url));
    let request = FetchRequest {
        method: "POST".into(),
        url: format!("{}/chat", mock.url),
        body: Some(b"hi".into()),
        ..Default::default()
    };
    let mut answer = loaded.fetch.unwrap().call(request).await.unwrap();
    assert_eq!(answer.body.next().await.unwrap().unwrap(), b"one");
    heard.notify_one();
    assert_eq!(answer.body.next().await.unwrap().unwrap(), b"two");
    let chat = &mock.seen("/chat")[0];
    assert_eq!((chat.header("authorization"), &*chat.body), (Some("Bearer a2"), &b"hi"[..]));
    assert_eq!(project.stored()["acme"]["refresh"], "r2");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_that_a_v1_plugin_cannot_save_is_used_and_saved_at_the_end() {
    let mock = Mock::start(|_, _| Json(json!({"refresh": "r2", "access": "a2"})).into_response()).await;
    let stored = json!({"acme": expired("r1")}).to_string();
    let project =
        Project::with(&[(".opencode/plugin/acme.js", V1_PLUGIN), (AUTH_FILE, &stored)]).var("ACME", &mock.url);
    let chmod = |mode| fs::set_permissions(project.path(AUTH_FILE), PermissionsExt::from_mode(mode)).unwrap();
    chmod(0o400);
    let runtime = project.library().await;
    let fetch = runtime.provider_options("acme").await.unwrap().fetch.unwrap();
    fetch
        .call(FetchRequest { method: "GET".into(), url: format!("{}/chat", mock.url), ..Default::default() })
        .await
        .unwrap();
    assert_eq!((mock.seen("/chat")[0].header("authorization"), project.read(AUTH_FILE)), (Some("Bearer a2"), stored));
    chmod(0o600);
    runtime.close().await;
    assert_eq!(project.stored()["acme"]["refresh"], "r2");
}

#[test]
fn a_plugins_own_questions_take_their_lines_and_no_more() {
    let source = r#"import { stdin as input, stdout as output } from "node:process"
      import { createInterface } from "node:readline/promises"
      async function ask(question) {
        const lines = createInterface({ input, output })
        return lines.question(question).finally(() => lines.close())
      }
      async function authorize() {
        const start = await ask("Team? ") + await ask("Region? ")
        return { method: "code", callback: async (code) => ({ type: "success", key: start + code }) }
      }
      export default async () => ({ auth: { provider: "acme", methods: [{ type: "oauth", label: "", authorize }] } })"#;
    let project = Project::with(&[(".opencode/plugin/acme.js", source)]);
    mentions(project.answer(&["auth", "login", "acme"], "a\nb\nc\n").stderr, &["Team? Region? "]);
    assert_eq!(project.stored()["acme"]["key"], "abc");
}

const V2_PLUGIN: &str = r#"
export default {
  id: "acme",
  setup: (ctx) => ctx.integration.transform((draft) => draft.method.update({
    integrationID: "acme",
    method: { type: "oauth", id: "sso", label: "Single sign-on" },
    authorize: async () => ({
      url: "", instructions: "Wait", mode: "auto",
      callback: Promise.resolve({ type: "oauth", methodID: "sso", refresh: "r1", access: "a1", expires: Date.now() + 60_000 }),
    }),
    refresh: async (old) => ({ ...old, refresh: "r2", access: "after " + old.refresh, expires: Date.now() + 1e7 }),
    label: () => "Team account",
  })),
}"#;

#[tokio::test(flavor = "multi_thread")]
async fn a_v2_plugin_logs_in_and_is_renewed_before_expiry() {
    let project = Project::with(&[(".opencode/plugin/acme.js", V2_PLUGIN)]);
    project.run(&["auth", "login", "acme"]).ok();
    assert_eq!(find(&project.list("integration"), "acme").unwrap()["connections"][0]["label"], "Team account");
    let runtime = project.library().await;
    let snapshot = runtime.snapshot();
    assert_eq!(access(snapshot.resolve(&snapshot.active_connection("acme").unwrap()).await.unwrap()), "after r1");
    assert_eq!(project.stored()["acme"]["refresh"], "r2");
}

#[tokio::test(flavor = "multi_thread")]
async fn processes_that_start_together_spend_a_refresh_token_once() {
    let source = r#"export default { id: "acme", async setup({ integration }) {
      const refresh = async (old) => {
        const access = await (await fetch(process.env.ACME + "/token")).text()
        await new Promise((resolve) => setTimeout(resolve, 1000))
        return { ...old, access, refresh: "r2", expires: Date.now() + 1e7 }
      }
      await integration.transform((it) => it.method.update({ integrationID: "acme", method: { type: "oauth", id: "sso", label: "" }, refresh }))
      console.log("token", (await integration.connection.resolve(await integration.connection.active("acme"))).access.length)
    } }"#;
    let mock = Mock::start(|_, _| "abc".into_response()).await;
    let stored = json!({"acme": expired("r1")}).to_string();
    let project = Project::with(&[(".opencode/plugin/acme.js", source), (AUTH_FILE, &stored)]).var("ACME", &mock.url);
    for child in [(); 3].map(|()| project.typing(&["list", "agent"], "")) {
        mentions(String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap(), &["token 3"]);
    }
    assert_eq!((mock.seen("/token").len(), &project.stored()["acme"]["refresh"]), (1, &json!("r2")));
}

#[tokio::test(flavor = "multi_thread")]
async fn overlapping_calls_of_a_v1_fetch_renew_once() {
    let mock = Mock::start(|_, _| Json(json!({"refresh": "r2", "access": "a2"})).into_response()).await;
    let stored = json!({"acme": expired("r1")}).to_string();
    let project =
        Project::with(&[(".opencode/plugin/acme.js", V1_PLUGIN), (AUTH_FILE, &stored)]).var("ACME", &mock.url);
    let (runtimes, mut fetches) = (join_all([project.library(), project.library()]).await, Vec::new());
    for runtime in &runtimes {
        fetches.push(runtime.provider_options("acme").await.unwrap().fetch.unwrap());
    }
    let request = FetchRequest { method: "GET".into(), url: format!("{}/chat", mock.url), ..Default::default() };
    for answer in join_all(fetches.iter().cycle().take(8).map(|fetch| fetch.call(request.clone()))).await {
        assert_eq!(answer.unwrap().status, 200);
    }
    assert_eq!(mock.seen("/token").len(), 1);
    assert_eq!(mock.seen("/chat").iter().filter(|seen| seen.header("authorization") == Some("Bearer a2")).count(), 8);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_streams_through_the_real_sdk_and_a_plugins_fetch() {
    let mock = Mock::start(|seen, _| match &*seen.path {
        "/token" => Json(json!({"refresh": "r2", "access": "a2"})).into_response(),
        _ => {
            let event = |text| {
                format!("data: {}\n\n", json!({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]}))
            };
            ([("content-type", "text/event-stream")], ["hé", "llo"].map(event).concat()).into_response()
        }
    })
    .await;
    let config = json!({"provider": {"acme": {"npm": "@ai-sdk/openai-compatible@2", "models": {"small": {}}}}});
    let project = Project::with(&[
        (".opencode/plugin/acme.js", V1_PLUGIN),
        ("opencode.json", &config.to_string()),
        (AUTH_FILE, &json!({"acme": expired("r1")}).to_string()),
    ]);
    let project = project.var("ACME", &mock.url);
    let runtime = project.library().await;
    let prompt = json!({"prompt": [{"role": "user", "content": [{"type": "text", "text": "hi"}]}]});
    let parts = runtime.language_model("acme", "small").await.unwrap().stream(prompt).await.unwrap();
    let deltas = parts.map(|part| part.unwrap()["delta"].as_str().unwrap_or_default().to_owned());
    assert_eq!(deltas.collect::<String>().await, "héllo");
    let sent = &mock.seen("/chat/completions")[0];
    assert_eq!((sent.header("authorization"), &sent.json()["model"]), (Some("Bearer a2"), &json!("small")));
}
