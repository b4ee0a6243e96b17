use std::future::ready;

use futures_util::TryStreamExt;
use plugfold_core::{
    domains::{Callback, Catalog, Credential, FetchRequest, Inputs, Integrations, LoaderInput, Method},
    plugin,
};
use serde_json::json;

use crate::rig::{Rig, eventually, mentions, run};

const AUTH: &str = r#"export const P = () => ({ auth: {
    provider: "acme",
    methods: [
        { type: "oauth", label: "Browser",
          prompts: [{ type: "text", key: "team", message: "Team?", validate: (text) => (text ? undefined : "required"), condition: (so) => so.ask }],
          authorize: async ({ team }) => ({ url: `https://acme.test/${team}`, instructions: "Paste", method: "code",
              callback: async (code) => code === "ok" ? { type: "success", refresh: "r", access: "a", expires: 5.5, accountId: team } : { type: "failed" } }) },
        { type: "api", label: "Key" },
    ],
    loader: async (getAuth, provider) => ({
        apiKey: provider.id,
        async fetch(input, init) {
            const request = new Request(input, init), parts = [(await getAuth()).access, request.method, await request.text()]
            return new Response(new ReadableStream({ pull: (c) => (parts.length ? c.enqueue(new TextEncoder().encode(parts.shift())) : c.close()) }), { status: 201 })
        },
    }),
} })"#;

#[test]
fn an_oauth_method_logs_in() {
    run(async {
        let rig = Rig::open(&[("a.ts", AUTH)]).await;
        let methods = rig.engine.snapshot().table(Integrations).get("acme").unwrap().methods.clone();
        let [Method::Oauth(oauth), Method::Key(_)] = &methods[..] else { panic!("{methods:?}") };
        let (prompt, inputs) = (&oauth.prompts[0], Inputs::from([("team".into(), "blue".into())]));
        assert!(!prompt.applies(&inputs).await.unwrap());
        assert_eq!(prompt.validate.as_ref().unwrap().call(String::new()).await.unwrap().unwrap(), "required");

        let begun = oauth.authorize.as_ref().unwrap().call(inputs).await.unwrap();
        assert_eq!(begun.url, "https://acme.test/blue");
        mentions(begun.callback.call(Some("wrong".into())).await, "the login failed");
        let Credential::Oauth(tokens) = begun.callback.call(Some("ok".into())).await.unwrap() else { panic!() };
        let expected = json!({"methodID": oauth.id, "refresh": "r", "access": "a", "expires": 5, "metadata": {"accountId": "blue"}});
        assert_eq!(json!(tokens), expected);
    });
}

#[test]
fn a_loaders_fetch_streams_to_rust() {
    run(async {
        let rig = Rig::open(&[("a.ts", AUTH)]).await;
        let loader = rig.engine.snapshot().table(Integrations).get("acme").unwrap().loader.clone().unwrap();
        let auth = Callback::new(|()| ready(Ok(Some(json!({"type": "oauth", "access": "token"})))));
        let loaded = loader.call(LoaderInput { auth, provider: json!({"id": "acme"}) }).await.unwrap();
        assert_eq!(json!(loaded.options), json!({"apiKey": "acme"}));

        let request = FetchRequest {
            method: "POST".into(),
            url: "https://acme.test/".into(),
            body: Some(b"hi".into()),
            ..Default::default()
        };
        let response = loaded.fetch.unwrap().call(request).await.unwrap();
        assert_eq!(response.status, 201);
        assert_eq!(response.body.try_collect::<Vec<_>>().await.unwrap(), [&b"token"[..], b"POST", b"hi"]);
    });
}

#[test]
fn a_provider_hook_replaces_the_models_and_follows_the_catalog() {
    run(async {
        let source = "export const P = () => ({ provider: { id: 'acme', async models({ models }) {
            if (models.broken) throw new Error('no list')
            return Object.fromEntries(Object.values(models).map((it) => [`${it.id}-fast`, { ...it, name: 'Fast' }]))
        } } })";
        let rig = Rig::new(&[("a.ts", source)]);
        let base = |id: &'static str| {
            plugin("base", move |ctx| {
                ctx.derive(Catalog, id, |id, draft| draft.update_model("acme", id, |_| {}));
                ready(Ok(()))
            })
        };
        let models = || {
            let catalog = rig.engine.snapshot().table(Catalog);
            catalog.get("acme").unwrap().models.iter().map(|it| format!("{} {}", it.id, it.name)).collect::<Vec<_>>()
        };
        rig.engine.add(base("one")).await.unwrap();
        assert_eq!(rig.load(&["a.ts"]).await, []);
        assert_eq!(models(), ["one-fast Fast"]);
        rig.engine.add(base("two")).await.unwrap();
        eventually("the new list", || models() == ["two-fast Fast"]).await;
        rig.engine.add(base("broken")).await.unwrap();
        eventually("the plain list", || models() == ["broken broken"]).await;
        assert_eq!(rig.problems(), ["a.ts:2 exception"]);
    });
}
