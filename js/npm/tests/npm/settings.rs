use serde_json::json;

use crate::{World, registry::Registry, version};

#[tokio::test]
async fn a_token_goes_only_to_its_own_registry() {
    let (world, private) = (World::new().await, Registry::start().await);
    private.publish("@team/a@1.0.0", json!({"dependencies": {"b": "1", "@team/far": "1"}}));
    world.registry.publish("b@1.0.0", json!({}));
    // Listed by the private registry, with its tarball elsewhere.
    world.registry.publish("@team/far@1.0.0", json!({}));
    let far = world.registry.content().packuments["@team/far"].clone();
    private.content().packuments.insert("@team/far".into(), far);

    let place = private.url.trim_start_matches("http:");
    world.write(
        "project/.npmrc",
        format!("\u{feff}@team:registry = \"{}\"\r\n; note\r\n{place}:_authToken=${{TOKEN}} # why\r\n", private.url),
    );
    world.env.set("TOKEN", "secret");
    assert_eq!(version(&world.install("@team/a").await.unwrap(), &["@team/far"]), "1.0.0");
    let sent =
        |registry: &Registry| registry.content().log.iter().map(|(_, header)| header.clone()).collect::<Vec<_>>();
    assert_eq!(sent(&private), vec![Some("Bearer secret".into()); 3]);
    assert_eq!(sent(&world.registry), [None, None, None]);
}

#[tokio::test]
async fn a_variable_beats_the_files_and_errors_hide_passwords() {
    let (world, other) = (World::new().await, Registry::start().await);
    world.env.set("NPM_CONFIG_REGISTRY", &other.url.replace("://", "://me:secret@"));
    let problem = world.install("a").await.unwrap_err();
    assert_eq!(problem.message, format!("cannot install a@latest: {}a answered 404 Not Found", other.url));
    assert_eq!(other.content().log, [("a".into(), Some("Basic bWU6c2VjcmV0".into()))]);
    assert_eq!(world.requests(), 0);
}

#[tokio::test]
async fn goes_through_the_proxy_unless_told_not_to() {
    let (world, proxy) = (World::new().await, Registry::start().await);
    world.env.set("HTTP_PROXY", &proxy.url);
    world.install("a").await.unwrap_err();
    assert_eq!((proxy.content().log.len(), world.requests()), (1, 0));
    world.env.set("npm_config_noproxy", "127.0.0.1");
    world.install("a").await.unwrap_err();
    assert_eq!((proxy.content().log.len(), world.requests()), (1, 1));
}

#[tokio::test]
async fn retries_a_bounded_number_of_times() {
    let world = World::new().await;
    world.registry.publish("a@1.0.0", json!({}));
    world.env.set("npm_config_fetch_retries", "1");
    world.registry.content().outages = 3;
    assert!(world.install("a").await.unwrap_err().message.contains("503"));
    assert_eq!(world.requests(), 2);
    world.install("a").await.unwrap();
}

#[tokio::test]
async fn names_a_settings_file_that_is_not_utf8() {
    let world = World::new().await;
    world.write("project/.npmrc", b"\xff\xfer\0e\0");
    let problem = world.install("a").await.unwrap_err();
    assert_eq!(
        problem.to_string(),
        format!("{}: cannot read it: it is not UTF-8 text", world.path("project/.npmrc").display())
    );
}

#[tokio::test]
async fn gives_up_on_a_download_that_stalls() {
    let world = World::new().await;
    world.registry.publish("a@1.0.0", json!({}));
    world.registry.content().stalled = true;
    world.env.set("npm_config_fetch_timeout", "50");
    world.env.set("npm_config_fetch_retries", "0");
    assert!(world.install("a").await.unwrap_err().message.contains("timed out"));
}
