//! The models file, skill URLs and git references.

use std::{collections::HashMap, path::Component, process::Command, sync::Arc};

use axum::{http::StatusCode, response::IntoResponse};
use parking_lot::Mutex;
use plugfold::{domains::Repository, engine::Event};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::{
    mock::Mock,
    support::{Project, find, mentions},
};

/// A static site, and a function that puts a page on it.
async fn site() -> (Mock, impl Fn(&str, &str)) {
    let pages = Arc::new(Mutex::new(HashMap::<String, String>::new()));
    let served = pages.clone();
    let mock =
        Mock::start(move |seen, _| served.lock().get(&seen.path).cloned().ok_or(StatusCode::NOT_FOUND).into_response())
            .await;
    (mock, move |path: &str, text: &str| drop(pages.lock().insert(path.into(), text.into())))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_skill_url_is_fetched_by_install_alone() {
    let (mock, put) = site().await;
    let publish = |version: &str, body: &str| {
        let bad =
            [json!({"name": "../up", "files": ["SKILL.md"]}), json!({"name": "out", "files": ["SKILL.md", "../../x"]})];
        let good = json!({"name": "deploy", "version": version, "files": ["SKILL.md", "notes/a b.txt"]});
        put("/s/index.json", &json!({"skills": [bad[0], good, bad[1]]}).to_string());
        put("/s/deploy/SKILL.md", &format!("---\nname: deploy\ndescription: d\n---\n{body}"));
        put("/s/deploy/notes/a%20b.txt", "note");
    };
    publish("1", "first");
    let project =
        Project::with(&[("opencode.json", &json!({"skills": {"urls": [format!("{}/s/", mock.url)]}}).to_string())])
            .cold();
    mentions(json!(project.problems()), &["plugfold install"]);
    assert_eq!(mock.seen("/").len(), 0);

    mentions(
        project.run(&["install"]).stderr,
        &[r#""../up" would leave its folder"#, r#""../../x" would leave its folder"#],
    );
    assert_eq!((mock.seen("/").len(), project.problems()), (3, vec![]));
    let skill = find(&project.list("skill"), "deploy").unwrap().clone();
    assert_eq!(project.read(&skill["location"].as_str().unwrap().replace("SKILL.md", "notes/a b.txt")), "note");

    let runtime = project.library().await;
    let mut events = runtime.engine().events();
    for (version, expected) in [("1", "first"), ("2", "second")] {
        publish(version, "second");
        assert_eq!(runtime.refresh().await.items[0].changed, version == "2");
        assert_eq!(
            &*runtime.snapshot().skills().iter().find(|skill| &*skill.name == "deploy").unwrap().content,
            expected
        );
    }
    let changed = std::iter::from_fn(|| events.try_recv().ok()).filter_map(|event| match event {
        Event::Changed { domain, .. } => Some(domain),
        _ => None,
    });
    assert_eq!(changed.collect::<Vec<_>>(), ["skill"]);

    put("/s/index.json", &json!({"skills": [{"name": "deploy", "files": ["SKILL.md", "absent"]}]}).to_string());
    mentions(project.run(&["install"]).stderr, &["404"]);
    assert_eq!(find(&project.list("skill"), "deploy").unwrap()["content"], "second");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_models_file_is_refreshed_and_a_bad_answer_changes_nothing() {
    let (mock, put) = site().await;
    let mut project = Project::with(&[]).cold().var("OPENCODE_MODELS_URL", &mock.url);
    project.env.retain(|name, _| !["OPENCODE_MODELS_PATH", "OPENCODE_DISABLE_MODELS_FETCH"].contains(&&**name));
    put("/api.json", r#"{"acme": {"id": "acme", "name": "Acme", "env": [], "models": {}}}"#);
    let runtime = project.library().await;
    assert_eq!((runtime.snapshot().providers().len(), mock.seen("/").len()), (0, 0));
    assert_eq!(runtime.refresh().await.problems, []);
    assert_eq!(&*runtime.snapshot().providers()[0].id, "acme");

    put("/api.json", r#"{"error": "sign in to the network"}"#);
    assert_eq!(project.run(&["install"]).code, Some(1));
    assert!(find(&project.list("provider"), "acme").is_some());
}

#[test]
fn a_git_reference_is_cloned_and_refreshed_without_losing_edits() {
    let config = json!({"references": {"docs": {"repository": "localhost/team/docs", "branch": "release/1"}}});
    let project = Project::with(&[("opencode.json", &config.to_string())]);
    let origin = project.root.join("origin");
    let rewrite = format!("[url \"file://{}\"]\ninsteadOf = https://localhost/team/docs.git\n", origin.display());
    project.write("../home/.gitconfig", rewrite + "[user]\nname = test\nemail = test@localhost\n");
    let commit = |text: &str| {
        project.write("../origin/guide.md", text);
        for args in [&["init", "-qb", "release/1"][..], &["add", "."], &["commit", "-qm", text]] {
            assert!(
                Command::new("git")
                    .args(args)
                    .current_dir(&origin)
                    .env_clear()
                    .envs(&project.env)
                    .output()
                    .unwrap()
                    .status
                    .success()
            );
        }
    };
    commit("one");
    mentions(json!(project.problems()), &["plugfold install"]);
    let guide = format!("{}/guide.md", project.list("reference")[0]["path"].as_str().unwrap());
    project.run(&["install"]).ok();
    assert_eq!((project.read(&guide), project.problems()), ("one".into(), vec![]));
    commit("two");
    project.run(&["install"]).ok();
    assert_eq!(project.read(&guide), "two");

    project.write(&guide, "mine");
    commit("three");
    assert_eq!((project.run(&["install"]).code, project.read(&guide)), (Some(1), "mine".into()));

    project.write(
        "opencode.json",
        json!({"references": {"hooks": "localhost/team/docs@release%2F1/.git.git/hooks"}}).to_string(),
    );
    mentions(project.run(&["install"]).stderr, &["inside another clone"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_repository_is_no_option_and_stays_in_its_folder(
        text in r"(https://|ssh://|git\+|github:|-|--x=|host\.io|a|/|/|:|@|\.\.|\.git|%2e|#| |\\){1,8}",
        branch in proptest::option::of(r"(-|\.\.|/|a|=| ){0,4}"),
    ) {
        if let Ok(Repository { remote, folder }) = Repository::parse(&text, branch.as_deref()) {
            prop_assert!(!remote.starts_with('-') && !branch.is_some_and(|branch| branch.starts_with('-')));
            prop_assert!(std::path::Path::new(&folder).components().all(|part| matches!(part, Component::Normal(_))));
        }
    }
}
