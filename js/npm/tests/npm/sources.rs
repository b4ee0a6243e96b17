use serde_json::json;

use crate::{World, registry::tarball, version};

#[tokio::test]
async fn installs_folders_archives_and_urls() {
    let world = World::new().await;
    world.write("project/local/package.json", "{}");
    assert_eq!(world.install("a@file:local").await.unwrap(), world.path("project/local"));
    assert!(!world.path("cache").exists());
    assert_eq!(world.install("a@file:absent").await.unwrap_err().code, "package-missing");

    world.registry.publish("b@1.0.0", json!({}));
    for release in ["1.0.0", "2.0.0-repacked"] {
        let manifest = json!({"version": release, "dependencies": {"b": "1"}}).to_string();
        world.write("project/a.tgz", tarball([("package/package.json".into(), &*manifest)]));
        let folder = world.install("a@file:a.tgz").await.unwrap();
        assert_eq!([version(&folder, &[]), version(&folder, &["b"])], [release, "1.0.0"]);
    }
    assert_eq!(version(&world.install(&format!("{}b@1.0.0.tgz", world.registry.url)).await.unwrap(), &[]), "1.0.0");
}

#[tokio::test]
async fn installs_from_git() {
    let world = World::new().await;
    let repository = world.path("repository");
    for release in ["1.0.0", "2.0.0"] {
        world.write("repository/package.json", json!({"version": release}).to_string());
        let commit = ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", release];
        for args in [&["init"][..], &["add", "."], &commit, &["tag", release]] {
            plugfold_io::git::run(&world.env, &repository, args).await.unwrap();
        }
    }
    let spec = format!("a@git+file://{}", repository.display());
    assert_eq!(version(&world.install(&spec).await.unwrap(), &[]), "2.0.0");
    assert_eq!(version(&world.install(&format!("{spec}#1.0.0")).await.unwrap(), &[]), "1.0.0");
}

#[tokio::test]
async fn supplies_what_a_folder_declares_then_the_plugin_api() {
    let world = World::new().await;
    for id in ["zod@4.1.8", "a@1.0.0", "a@2.0.0"] {
        world.registry.publish(id, json!({}));
    }
    world.registry.publish("@opencode-ai/plugin@1.19.6", json!({"dependencies": {"zod": "4.1.8"}}));
    let (npm, folder) = (world.npm(), world.path("project/.opencode"));
    let supply = async |name| npm.supply(name, Some(&folder)).await.unwrap().map(|package| version(&package, &[]));

    assert_eq!((supply("a").await, world.requests()), (None, 0));
    assert_eq!(npm.supplied("zod", None).unwrap(), None);
    assert_eq!(supply("zod").await.unwrap(), "4.1.8");
    assert!(npm.supplied("@opencode-ai/plugin", None).unwrap().is_some());

    for wanted in ["1.0.0", "2.0.0"] {
        world.write(
            "project/.opencode/package.json",
            format!("\u{feff}{}\r\n", json!({"devDependencies": {"a": wanted}})),
        );
        assert_eq!(supply("a").await.unwrap(), wanted);
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
}

#[tokio::test]
async fn a_broken_dependency_costs_only_itself() {
    let world = World::new().await;
    world.registry.publish("a@1.0.0", json!({}));
    world.write(
        "project/package.json",
        json!({"dependencies": {"a": "1", "absent": "1", "odd": "workspace:*"}}).to_string(),
    );
    let (npm, folder) = (world.npm(), world.path("project"));
    assert_eq!(npm.dependencies(&folder, false).await.unwrap_err().code, "package-missing");
    assert!(npm.supply("a", Some(&folder)).await.unwrap().is_some());
    let before = world.requests();
    assert!(npm.supply("a", Some(&folder)).await.unwrap().is_some());
    assert_eq!(world.requests(), before);
    assert_eq!(npm.supply("absent", Some(&folder)).await.unwrap_err().code, "package-missing");
    assert_eq!(npm.supply("odd", Some(&folder)).await.unwrap_err().code, "package-spec");

    world.write("project/package.json", "{\n\"dependencies\": oops}");
    assert_eq!(npm.supply("a", Some(&folder)).await.unwrap_err().location.unwrap().line, Some(2));
}
