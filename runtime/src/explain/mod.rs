//! Who set a value.

mod absence;
mod path;
mod unloaded;

use path::Step;
use plugfold_core::{
    Domain, Key, Location, PluginV2, Write,
    domains::{Catalog, Config, Model, Provider},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Kind, Runtime};

/// How a value came to be what it is.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The path, spelt so that it has one reading.
    pub path: String,
    /// The names that lead from the entry to the value.
    pub field: Vec<String>,
    /// The value now, or `None` if it is unset or its entry was removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    /// Each write that changed it, in order.
    pub writers: Vec<Writer>,
    /// If the field was never set, the fields beside it that were.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub siblings: Vec<String>,
    /// Why the entry is missing from its list, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absent: Option<String>,
}

/// One change to a value.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Writer {
    /// The plugin whose transform or `config` hook made it. The config readers are plugins too.
    pub plugin: Key,
    /// Where the new value came from.
    #[serde(flatten)]
    pub location: Option<Location>,
    /// The value before, if there was one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    /// The value afterwards, unless it was removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

impl Runtime {
    /// Explains an entry or a field, such as `agent.build.model` or `model.openai/gpt-4.1.limit.context`.
    ///
    /// A path starts with a [`Kind`], with `config`, or with the name of a domain of the host's. Names may hold dots:
    /// the longest one that exists is taken, and `["a.b"]` gives one exactly. A domain's name alone stands for its
    /// settings, such as the default agent.
    ///
    /// # Errors
    /// If the path is malformed, or names an entry that nobody ever wrote to.
    pub async fn explain(&self, path: &str) -> Result<Explanation, Error> {
        let steps = path::parse(path).map_err(|reason| Error::Path { path: path.into(), reason })?;
        let runtime = self.clone();
        // The engine may first have to replay a transform, which can be a script.
        self.run(async move { runtime.trace(&steps[0].name, &steps[1..]).await }).await?
    }

    async fn trace(&self, head: &str, steps: &[Step]) -> Result<Explanation, Error> {
        let kind = head.parse::<Kind>().ok();
        let head = kind.map_or(head, |kind| kind.name());
        if kind == Some(Kind::Plugin) && !steps.is_empty() {
            return self.explain_plugin(steps).await;
        }
        let domain = if matches!(kind, Some(Kind::Provider | Kind::Model)) { Catalog::NAME } else { head };
        if steps.is_empty() && self.engine().history(domain, None).await.is_empty() {
            let reason = "it needs a kind and an id, as in agent.build".into();
            return Err(Error::Path { path: head.into(), reason });
        }
        let Some((subject, rest)) = Subject::find(self.engine(), kind, domain, steps).await else {
            return match kind.and_then(|kind| self.explain_left_out(kind, steps)) {
                Some(explanation) => Ok(explanation),
                None => Err(self.unknown_subject(head, domain, steps).await),
            };
        };
        let field = field_path(&subject.values, rest);
        let writers = subject.writers(&field);
        let parent = field
            .split_last()
            .filter(|_| writers.is_empty())
            .and_then(|(_, parent)| get(subject.values.last()?.as_ref()?, parent)?.as_object());
        let siblings = parent.into_iter().flat_map(|fields| fields.keys().cloned()).collect();
        let absent = match &subject.id {
            Some(id) => self.absence(kind, id, &subject).await,
            None => None,
        };
        Ok(Explanation {
            path: path::spell([head].into_iter().chain(subject.id.as_deref()).chain(field.iter().map(String::as_str))),
            value: writers.last().and_then(|writer| writer.after.clone()),
            field,
            writers,
            siblings,
            absent,
        })
    }

    async fn unknown_subject(&self, head: &str, domain: &str, steps: &[Step]) -> Error {
        let typed: Vec<_> = path::candidates(steps).map(|(id, _)| id).collect();
        let ids: Vec<_> = if head == Kind::Model.name() {
            let catalog = self.snapshot().table(Catalog);
            catalog
                .values()
                .flat_map(|entry| entry.models.iter())
                .map(|it| format!("{}/{}", it.provider_id, it.id))
                .collect()
        } else {
            let written = self.engine().contributions().await.into_values().flatten();
            written.filter(|(name, _)| *name == domain).map(|(_, key)| key.to_string()).collect()
        };
        let heads = || Kind::ALL.map(Kind::name).into_iter().chain([Config::NAME]);
        if ids.is_empty() && !heads().any(|known| known == head) {
            return Error::unknown("domain", head, heads());
        }
        // Of the ways to tell the id from the field, prefer the shortest that is close to something.
        let mut errors = typed.iter().rev().map(|id| Error::unknown(head, id, &ids));
        let close = errors.clone().find(|error| matches!(error, Error::Unknown { suggestion: Some(_), .. }));
        close.or_else(|| errors.next()).unwrap_or_else(|| Error::unknown(head, "", &ids))
    }
}

/// An entry, a part of one, or a domain's settings, with its history.
struct Subject {
    id: Option<String>,
    /// Where it lies within the engine's entry.
    within: Vec<String>,
    writes: Vec<Write>,
    /// What it was after each write.
    values: Vec<Option<Value>>,
}

impl Subject {
    /// The subject with the longest id at the front of `steps`, and the steps that remain.
    async fn find<'a>(
        engine: &PluginV2,
        kind: Option<Kind>,
        domain: &str,
        steps: &'a [Step],
    ) -> Option<(Self, &'a [Step])> {
        for (id, rest) in path::candidates(steps) {
            let places: Vec<(&str, Vec<&str>)> = match kind {
                Some(Kind::Provider) => vec![(&id, vec!["provider"])],
                Some(Kind::Model) => {
                    id.match_indices('/').map(|(at, _)| (&id[..at], vec!["models", &id[at + 1..]])).collect()
                }
                _ => vec![(&id, Vec::new())],
            };
            for (key, within) in places {
                let subject = Self::new(Some(id.clone()), &within, engine.history(domain, Some(key)).await);
                if subject.values.iter().any(Option::is_some) || !subject.writes.is_empty() && kind != Some(Kind::Model)
                {
                    return Some((subject, rest));
                }
            }
        }
        let settings = Self::new(None, &[], engine.history(domain, None).await);
        let names_one =
            |step: &Step| step.name == "default" && matches!(domain, "agent" | "catalog") || settings.has(&step.name);
        steps.first().is_none_or(names_one).then_some((settings, steps))
    }

    fn new(id: Option<String>, within: &[&str], writes: Vec<Write>) -> Self {
        let value = |write: &Write| {
            let entry = write.value.as_ref()?;
            let value = get(entry, within)?;
            // A model is read merged with its provider, so a write to the provider can change it.
            let merged =
                || Some(Model::deserialize(value).ok()?.merged(&Provider::deserialize(&entry["provider"]).ok()?));
            let merged = (within.first() == Some(&"models")).then(merged).flatten();
            Some(merged.and_then(|model| serde_json::to_value(model).ok()).unwrap_or_else(|| value.clone()))
        };
        Self {
            id,
            within: within.iter().map(|&name| name.into()).collect(),
            values: writes.iter().map(value).collect(),
            writes,
        }
    }

    fn has(&self, field: &str) -> bool {
        self.values.iter().flatten().any(|value| get(value, &[field]).is_some())
    }

    /// The writes that changed a field.
    fn writers(&self, field: &[String]) -> Vec<Writer> {
        let (mut writers, mut before) = (Vec::new(), None);
        for (write, value) in self.writes.iter().zip(&self.values) {
            let after = value.as_ref().and_then(|value| get(value, field));
            if after != before {
                writers.push(Writer { before: before.cloned(), after: after.cloned(), ..self.writer(write, field) });
                before = after;
            }
        }
        writers
    }

    fn writer(&self, write: &Write, field: &[String]) -> Writer {
        let location = write.origin.as_ref().map(|origin| origin.locate(&[&self.within, field].concat()));
        Writer { plugin: write.plugin.clone(), location, before: None, after: None }
    }
}

/// Reads `steps` as field names, by the names that the value has had.
fn field_path(values: &[Option<Value>], mut steps: &[Step]) -> Vec<String> {
    let (mut field, mut level) = (Vec::new(), values.iter().flatten().collect::<Vec<_>>());
    while let Some((name, rest)) =
        path::take_name(steps, |name| level.iter().any(|value| get(value, &[name]).is_some()))
    {
        level = level.into_iter().filter_map(|value| get(value, &[&name])).collect();
        field.push(name);
        steps = rest;
    }
    field
}

fn get<'a>(value: &'a Value, path: &[impl AsRef<str>]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, name| match value {
        Value::Array(items) => items.get(name.as_ref().parse::<usize>().ok()?),
        _ => value.get(name.as_ref()),
    })
}

/// The plugin, and the place if there is one.
impl std::fmt::Display for Writer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.location {
            // A plugin with no id of its own goes by its file.
            Some(location) if location.file.as_os_str() == &*self.plugin => write!(f, "{location}"),
            Some(location) => write!(f, "{} ({location})", self.plugin),
            None => f.write_str(&self.plugin),
        }
    }
}
