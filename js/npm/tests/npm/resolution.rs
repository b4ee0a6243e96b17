use std::sync::{Arc, Mutex};

use plugfold_npm::{Manifest, Progress, satisfies};
use proptest::{collection::btree_map, prelude::*};
use serde_json::{Map, Value, json};

use crate::{World, reach, seeded, version};

#[tokio::test]
async fn picks_versions_as_npm_does() {
    let world = World::new().await;
    for id in ["a@1.0.0", "a@1.4.0", "a@2.1.0", "a@3.0.0-rc.1"] {
        world.registry.publish(id, json!({}));
    }
    world.registry.publish("a@1.5.0", json!({"deprecated": "no"}));
    world.registry.publish("a@2.0.0", json!({}));
    world.registry.content().packuments.get_mut("a").unwrap()["dist-tags"]["next"] = "3.0.0-rc.1".into();
    for (spec, expected) in [
        ("a", "2.0.0"),
        ("a@^2", "2.0.0"),
        ("a@>2.0.0", "2.1.0"),
        ("a@1", "1.4.0"),
        ("a@1.5.0", "1.5.0"),
        ("a@next", "3.0.0-rc.1"),
        ("b@npm:a@~1.0", "1.0.0"),
    ] {
        assert_eq!(version(&world.install(spec).await.unwrap(), &[]), expected, "{spec}");
    }
    let problem = world.install("a@9").await.unwrap_err();
    assert_eq!(problem.message, "cannot install a@9: no version of a matches 9");
    assert_eq!(problem.help.unwrap(), "the latest is 2.0.0");
}

#[tokio::test]
async fn a_peer_is_the_copy_that_its_dependent_uses() {
    let world = World::new().await;
    world.registry.publish("view@1.0.0", json!({}));
    world.registry.publish("view@2.0.0", json!({}));
    world.registry.publish("host@1.0.0", json!({}));
    world.registry.publish("addon@1.0.0", json!({"peerDependencies": {"view": "1"}}));
    world.registry.publish("old@1.0.0", json!({"dependencies": {"addon": "1", "view": "1"}}));
    world.registry.publish(
        "app@1.0.0",
        json!({
            "dependencies": {"old": "1", "view": "2"},
            "devDependencies": {"absent": "1"},
            "peerDependencies": {"host": "*", "extra": "1"},
            "peerDependenciesMeta": {"extra": {"optional": true}},
        }),
    );
    let app = world.install("app").await.unwrap();
    assert_eq!(
        [version(&app, &["view"]), version(&app, &["old", "view"]), version(&app, &["host"])],
        ["2.0.0", "1.0.0", "1.0.0"]
    );
    assert_eq!(reach(&app, &["old", "addon", "view"]), reach(&app, &["old", "view"]));
}

#[tokio::test]
async fn leaves_out_optional_packages_that_do_not_fit_or_fail() {
    let world = World::new().await;
    world.registry.publish("here@1.0.0", json!({"os": ["!plan9"]}));
    world.registry.publish("os@1.0.0", json!({"os": ["plan9"]}));
    world.registry.publish("cpu@1.0.0", json!({"cpu": "vax"}));
    world.registry.publish("broken@1.0.0", json!({"dependencies": {"absent": "1"}}));
    world.registry.publish(
        "app@1.0.0",
        json!({"optionalDependencies": {"here": "1", "os": "1", "cpu": "1", "gone": "1", "broken": "1"}}),
    );
    let skipped = Arc::new(Mutex::new(Vec::new()));
    let log = skipped.clone();
    let npm = world.npm().on_progress(move |step| {
        if let Progress::Skipped(problem) = step {
            log.lock().unwrap().push(problem.message.clone());
        }
    });
    let app = npm.package(&world.spec("app")).await.unwrap();
    assert_eq!(["here", "os", "cpu", "broken"].map(|name| reach(&app, &[name]).is_some()), [true, false, false, false]);
    assert!(skipped.lock().unwrap().concat().starts_with("cannot install absent@1, which broken@1 needs"));

    world
        .registry
        .publish("strict@1.0.0", json!({"optionalDependencies": {"broken": "1"}, "dependencies": {"absent": "1"}}));
    assert_eq!(world.install("strict").await.unwrap_err().code, "package-missing");
}

#[tokio::test]
async fn uses_bundled_dependencies_and_runs_no_script() {
    let world = World::new().await;
    let marker = world.path("ran");
    let manifest = json!({
        "dependencies": {"inner": "1"},
        "bundleDependencies": ["inner"],
        "scripts": {"postinstall": format!("touch {}", marker.display())},
    });
    world.registry.publish_files(
        "app@1.0.0",
        manifest,
        &[("node_modules/inner/package.json", r#"{"version":"1.2.3"}"#)],
    );
    assert_eq!(version(&world.install("app").await.unwrap(), &["inner"]), "1.2.3");
    assert!(!marker.exists());
}

proptest! {
    #![proptest_config(seeded(40))]

    /// Four packages in two versions each, with any dependencies and peers among them, cycles included.
    #[test]
    fn every_import_finds_a_version_in_range(graph in prop::collection::vec(btree_map(0..4, (1..3, any::<bool>()), 0..3), 8)) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let world = World::new().await;
            for (index, edges) in graph.iter().enumerate() {
                let table = |peers| -> Map<_, _> {
                    let rows = edges.iter().filter(|(_, (_, peer))| *peer == peers);
                    rows.map(|(name, (major, _))| (format!("p{name}"), Value::from(format!("^{major}")))).collect()
                };
                let manifest = json!({"dependencies": table(false), "peerDependencies": table(true)});
                world.registry.publish(&format!("p{}@{}.0.0", index / 2, index % 2 + 1), manifest);
            }
            let mut folders = vec![world.install("p0").await.unwrap()];
            let mut next = 0;
            while let Some(folder) = folders.get(next).cloned() {
                let manifest = Manifest::read(&folder).unwrap().unwrap().json;
                for (name, range) in ["dependencies", "peerDependencies"].iter().flat_map(|key| manifest[key].as_object().unwrap()) {
                    let found = reach(&folder, &[name]).unwrap();
                    assert_eq!(satisfies(&version(&found, &[]), range.as_str().unwrap()), Some(true), "{name} from {folder:?}");
                    if !folders.contains(&found) {
                        folders.push(found);
                    }
                }
                next += 1;
            }
        });
    }
}
