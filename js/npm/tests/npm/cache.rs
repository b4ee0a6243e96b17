use std::{fs, time::Duration};

use futures_util::future::join_all;
use plugfold_core::Env;
use plugfold_npm::Npm;
use serde_json::json;

use crate::{World, registry::tarball, version};

#[tokio::test]
async fn a_filled_cache_needs_no_settings_and_no_requests() {
    let world = World::new().await;
    world.registry.publish("a@1.0.0", json!({}));
    assert_eq!(world.npm().cached(&world.spec("a")), None);
    let (folder, before) = (world.install("a").await.unwrap(), world.requests());
    let bare =
        Npm::new(Env::from_iter([("npm_config_registry", "nonsense")]), world.path("cache"), world.path("other"));
    assert_eq!(bare.package(&world.spec("a@latest")).await.unwrap(), folder);
    assert_eq!((bare.cached(&world.spec("a")), world.requests()), (Some(folder), before));
}

#[tokio::test]
async fn only_an_update_moves_latest() {
    let world = World::new().await;
    world.registry.publish("a@1.0.0", json!({}));
    let (npm, spec) = (world.npm(), world.spec("a"));
    let first = npm.package(&spec).await.unwrap();
    assert_eq!(npm.update(&spec).await.unwrap(), first);

    world.registry.publish("a@2.0.0", json!({}));
    assert_eq!(npm.package(&spec).await.unwrap(), first);
    let second = npm.update(&spec).await.unwrap();
    assert_eq!([version(&first, &[]), version(&second, &[])], ["1.0.0", "2.0.0"]);

    world.registry.publish("a@3.0.0", json!({"dependencies": {"absent": "1"}}));
    npm.update(&spec).await.unwrap_err();
    assert_eq!(npm.cached(&spec), Some(second));

    world.registry.publish("a@4.0.0", json!({}));
    npm.update(&spec).await.unwrap();
    assert!(!first.exists());
}

#[tokio::test]
async fn concurrent_installers_do_the_work_once() {
    let world = World::new().await;
    world.registry.publish("b@1.0.0", json!({}));
    world.registry.publish("a@1.0.0", json!({"dependencies": {"b": "1"}}));
    for folder in join_all((0..6).map(|_| world.install("a"))).await {
        assert_eq!(version(&folder.unwrap(), &["b"]), "1.0.0");
    }
    assert_eq!(world.requests(), 4);
}

#[tokio::test]
async fn an_abandoned_install_is_not_used() {
    let world = World::new().await;
    world.registry.publish("a@1.0.0", json!({}));
    world.registry.content().stalled = true;
    let downloading = async {
        while world.requests() < 2 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        result = world.install("a") => panic!("finished with {result:?}"),
        () = downloading => {}
    }
    assert_eq!(world.npm().cached(&world.spec("a")), None);
    world.registry.content().stalled = false;
    assert_eq!(version(&world.install("a").await.unwrap(), &[]), "1.0.0");
}

#[tokio::test]
async fn a_damaged_cache_is_rebuilt() {
    let world = World::new().await;
    world.registry.publish("a@1.0.0", json!({}));
    fs::remove_file(world.install("a").await.unwrap().join("package.json")).unwrap();
    for kept in fs::read_dir(world.path("cache/tarballs")).unwrap() {
        fs::write(kept.unwrap().path(), "damaged").unwrap();
    }
    assert_eq!(version(&world.install("a").await.unwrap(), &[]), "1.0.0");
}

#[tokio::test]
async fn refuses_other_bytes_than_were_published() {
    let world = World::new().await;
    world.registry.publish("a@1.0.0", json!({}));
    world.registry.content().tarballs.insert("a@1.0.0.tgz".into(), tarball([("package/package.json".into(), "{}")]));
    assert_eq!(world.install("a").await.unwrap_err().code, "package-integrity");
    assert_eq!(world.npm().cached(&world.spec("a")), None);
}

#[tokio::test]
async fn no_entry_leaves_its_folder() {
    let world = World::new().await;
    let outside = world.path("outside");
    fs::create_dir(&outside).unwrap();
    for path in ["package/../../../../../../outside/file".into(), format!("{}/file", outside.display())] {
        world.registry.publish_bytes("a@1.0.0", json!({}), tarball([(path, "text")]));
        assert!(world.install("a").await.unwrap_err().message.contains("would leave the package's folder"));
    }
    world.registry.publish_files(
        "b@1.0.0",
        json!({}),
        &[("door", &format!("->{}", outside.display())), ("door/file", "text")],
    );
    assert!(!world.install("b").await.unwrap().join("door").is_symlink());
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);

    for dependencies in [json!({"../up": "1"}), json!({"local": format!("file:{}", outside.display())})] {
        world.registry.publish("c@1.0.0", json!({"dependencies": dependencies}));
        assert_eq!(world.install("c").await.unwrap_err().code, "package-spec");
    }
}
