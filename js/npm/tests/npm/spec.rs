use std::path::{Component, Path};

use plugfold_npm::Spec;
use proptest::prelude::*;

use crate::seeded;

fn parse(text: &str) -> Option<Spec> {
    Spec::parse(text, Path::new("/base")).ok()
}

#[test]
fn reads_each_form() {
    for (text, name, shown) in [
        ("left", Some("left"), "left@latest"),
        (" @a/b@>=1 <2 ", Some("@a/b"), "@a/b@>=1 <2"),
        ("a@next", Some("a"), "a@next"),
        ("a@npm:@b/c@^2", Some("a"), "a@npm:@b/c@^2"),
        ("a@file:pkgs/é a@2", Some("a"), "a@file:/base/pkgs/é a@2"),
        ("a@file:///x/a%20b.tgz", Some("a"), "a@file:/x/a b.tgz"),
        ("https://me:secret@host/a.tgz?token=secret", None, "https://host/a.tgz"),
        ("a@git+https://host/o/r.git#v1", Some("a"), "a@git+https://host/o/r.git#v1"),
        ("a@github:o/r#fix/it", Some("a"), "a@git+https://github.com/o/r#fix/it"),
        ("o/r", None, "git+https://github.com/o/r"),
        ("git@host:o/r.git", None, "git+ssh://host/o/r.git"),
    ] {
        let spec = parse(text).expect(text);
        assert_eq!((spec.name(), &*spec.to_string()), (name, shown));
    }
}

#[test]
fn refuses_nonsense() {
    for text in [
        "",
        "@scope",
        "@a/..",
        "a b",
        "a@workspace:*",
        "a@npm:../b",
        "a@o/r#--upload-pack=x",
        "a@git+ext::x",
        "node_modules",
    ] {
        assert_eq!(parse(text), None, "{text}");
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_name_stays_in_its_folder(text in r"(@|/|\.|\.\.|\\|a|é|%2f|npm:|file:|git\+|://|#|-|\^|1| |\x00){0,9}") {
        if let Some(name) = parse(&text).as_ref().and_then(Spec::name) {
            let parts: Vec<_> = Path::new(name).components().collect();
            prop_assert!(parts.iter().all(|part| matches!(part, Component::Normal(_))));
            prop_assert_eq!(parts.len(), 1 + usize::from(name.starts_with('@')));
            prop_assert!(text.trim().starts_with(name));
        }
    }

    #[test]
    fn what_is_shown_reads_back(
        name in "(@[a-f]{1,5}/)?[a-f][a-f0-9._-]{0,8}",
        wanted in r"[~^]?[0-9]\.[0-9]\.[0-9](-rc\.1)?|>=[0-9] <1[0-9]|[a-z]{1,6}|npm:(@s/)?[g-k]{1,4}@\^[0-9]|file:/[a-z]{1,4}",
    ) {
        let text = format!("{name}@{wanted}");
        let spec = parse(&text).unwrap();
        prop_assert_eq!((spec.name(), spec.to_string()), (Some(&*name), text));
    }
}
