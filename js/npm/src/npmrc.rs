//! npm's settings: `.npmrc` files and `npm_config_*` variables.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use plugfold_core::{Env, Location, Problem};
use plugfold_io::http;
use url::Url;

use crate::problem;

pub(crate) const PUBLIC_REGISTRY: &str = "https://registry.npmjs.org/";

pub(crate) struct Npmrc {
    values: HashMap<String, String>,
    env: Env,
}

impl Npmrc {
    /// Variables beat the files in `folders`, of which the last wins, and those beat the user's file.
    pub(crate) fn load(env: &Env, folders: &[&Path]) -> Result<Self, Problem> {
        let vars = env.vars();
        let from_env: HashMap<_, _> = vars
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .filter_map(|(name, value)| Some((setting(name)?, value.clone())))
            .collect();
        let home = env.get("HOME").map(|home| Path::new(&home).join(".npmrc"));
        let user = from_env.get("userconfig").map(PathBuf::from).or(home);
        let global = from_env.get("globalconfig").map(PathBuf::from);

        let mut values = HashMap::new();
        for file in global.into_iter().chain(user).chain(folders.iter().map(|folder| folder.join(".npmrc"))) {
            let failed = |cause: &dyn std::fmt::Display| {
                problem("npmrc", format!("cannot read it: {cause}")).at(Location::file(&file))
            };
            let bytes = plugfold_io::file::read(&file).map_err(|error| failed(&error))?.unwrap_or_default();
            // Skipping it would send the names of private packages to the public registry.
            if bytes.contains(&0) {
                return Err(failed(&"it is not UTF-8 text").help("save it as UTF-8"));
            }
            values.extend(parse(&String::from_utf8_lossy(&bytes), env));
        }
        values.extend(from_env);
        Ok(Self { values, env: env.clone() })
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str).filter(|value| !matches!(*value, "" | "null"))
    }

    /// The registry that serves `package`, ending in a slash.
    pub(crate) fn registry(&self, package: &str) -> Result<Url, Problem> {
        let scoped = package.split_once('/').map(|(scope, _)| format!("{scope}:registry"));
        let key = scoped.as_deref().filter(|key| self.get(key).is_some()).unwrap_or("registry");
        let url = Url::parse(&format!("{}/", self.get(key).unwrap_or(PUBLIC_REGISTRY).trim_end_matches('/')));
        url.ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            problem("npmrc", format!("the npm setting {key} is not an http or https URL"))
                .help("correct it in .npmrc or in its npm_config_ variable")
        })
    }

    /// The `Authorization` header set for the longest prefix of `url`.
    pub(crate) fn authorization(&self, url: &Url) -> Option<String> {
        let shown = http::shown(url);
        let place = shown.split_once(':')?.1;
        let prefixes =
            place.rmatch_indices('/').filter(|(at, _)| *at > 1).flat_map(|(at, _)| [&place[..=at], &place[..at]]);
        prefixes.into_iter().find_map(|prefix| {
            let get = |key: &str| self.get(&format!("{prefix}:{key}"));
            let login = || {
                let password = BASE64_STANDARD.decode(get("_password")?).ok()?;
                Some(BASE64_STANDARD.encode([get("username")?.as_bytes(), b":", &password].concat()))
            };
            let basic = || get("_auth").map(str::to_owned).or_else(login).map(|pair| format!("Basic {pair}"));
            get("_authToken").map(|token| format!("Bearer {token}")).or_else(basic)
        })
    }

    pub(crate) fn client(&self) -> Result<reqwest::Client, http::Error> {
        let env: Env = self.env.vars().iter().map(|(name, value)| (name.clone(), value.clone())).collect();
        let proxies = [
            ("proxy", "http_proxy"),
            ("proxy", "https_proxy"),
            ("https-proxy", "https_proxy"),
            ("noproxy", "no_proxy"),
        ];
        for (key, variable) in proxies {
            if let Some(value) = self.get(key).filter(|value| *value != "false") {
                env.set(variable, value);
            }
        }
        let mut builder = http::builder(&env)?.tls_danger_accept_invalid_certs(self.get("strict-ssl") == Some("false"));
        let patience = self.get("fetch-timeout").and_then(|millis| millis.parse().ok()).filter(|millis| *millis > 0);
        builder = builder.read_timeout(std::time::Duration::from_millis(patience.unwrap_or(30_000)));
        if let Some(file) = self.get("cafile") {
            let file = file
                .strip_prefix("~/")
                .zip(env.get("HOME"))
                .map_or(file.into(), |(rest, home)| Path::new(&home).join(rest));
            let unreadable =
                |error| http::Error::Settings(format!("cannot read the cafile {}: {error}", file.display()));
            builder = http::trust(builder, &std::fs::read(&file).map_err(unreadable)?)?;
        }
        if let Some(pem) = self.get("ca") {
            builder = http::trust(builder, pem.as_bytes())?;
        }
        Ok(builder.build()?)
    }
}

/// The setting that a variable stands for.
fn setting(variable: &str) -> Option<String> {
    const PREFIX: &str = "npm_config_";
    let (_, key) = variable.split_at_checked(PREFIX.len()).filter(|(start, _)| start.eq_ignore_ascii_case(PREFIX))?;
    Some(if key.starts_with("//") { key.to_owned() } else { key.to_lowercase().replace('_', "-") })
}

fn parse<'a>(text: &'a str, env: &'a Env) -> impl Iterator<Item = (String, String)> + 'a {
    let lines = text
        .trim_start_matches('\u{feff}')
        .split(['\r', '\n'])
        .map(str::trim)
        .filter(|line| !line.starts_with([';', '#']));
    lines
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (expand(&unquote(key), env), expand(&unquote(value), env)))
}

fn unquote(text: &str) -> String {
    let text = text.trim();
    serde_json::from_str(text).unwrap_or_else(|_| {
        let single = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        single.or_else(|| text.split([';', '#']).next()).unwrap_or_default().trim().to_owned()
    })
}

/// Fills in `${NAME}`, and `${NAME?}`, which may be unset.
fn expand(text: &str, env: &Env) -> String {
    let mut pieces = text.split("${");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |done, piece| {
        let filled = piece.split_once('}').and_then(|(name, rest)| match name.strip_suffix('?') {
            Some(name) => Some(env.get(name).unwrap_or_default() + rest),
            None => Some(env.get(name)? + rest),
        });
        done + &filled.unwrap_or_else(|| format!("${{{piece}"))
    })
}
