//! What particular providers of the models file need: headers, settings from the environment, models switched off.

use std::sync::Arc;

use plugfold_core::{
    Context, Draft, Plugin, Vars,
    domains::{Catalog, CatalogEntry, Integrations, KeyMethod, Method, Object, Provider, Variant},
};

use super::builtin;
use crate::{Attribution, Project};

/// A plugin that edits each provider that it matches.
struct Normaliser {
    id: &'static str,
    matches: fn(&Provider) -> bool,
    edit: fn(&mut CatalogEntry, &Facts),
}

/// What a normaliser may look at besides the provider.
#[derive(PartialEq)]
struct Facts {
    vars: Arc<Vars>,
    attribution: Option<Attribution>,
    /// Whether the user has a key for `opencode`, in config or stored. Only its own normaliser is told.
    has_key: bool,
}

const RETIRED_CHAT: &str = "gpt-5-chat-latest";

static TABLE: [Normaliser; 17] = [
    Normaliser {
        id: "amazon-bedrock",
        matches: |it| uses(it, "amazon-bedrock"),
        edit: |CatalogEntry { provider, .. }, _| {
            if let Some(endpoint) = provider.request.body.text("endpoint") {
                provider.api.set_url(endpoint);
                provider.request.body.remove("endpoint");
            }
        },
    },
    Normaliser {
        id: "anthropic",
        matches: |it| uses(it, "anthropic"),
        edit: |it, _| {
            let features = "interleaved-thinking-2025-05-14,fine-grained-tool-streaming-2025-05-14";
            it.provider.request.headers.insert("anthropic-beta", features);
        },
    },
    Normaliser {
        id: "azure-cognitive-services",
        matches: |it| uses(it, "openai-compatible") && it.id.contains("azure-cognitive-services"),
        edit: |it, facts| {
            if let Some(name) = facts.var(&["AZURE_COGNITIVE_SERVICES_RESOURCE_NAME"]) {
                it.provider.api.set_url(format!("https://{name}.cognitiveservices.azure.com/openai"));
            }
        },
    },
    Normaliser {
        id: "azure",
        matches: |it| uses(it, "azure"),
        edit: |it, facts| {
            drop(fill(&mut it.provider.request.body, "resourceName", facts.var(&["AZURE_RESOURCE_NAME"])))
        },
    },
    Normaliser {
        id: "cerebras",
        matches: |it| uses(it, "cerebras"),
        edit: |it, facts| facts.attribute(it, |host| vec![("X-Cerebras-3rd-Party-Integration", &host.id)]),
    },
    Normaliser {
        id: "cloudflare-workers-ai",
        matches: |it| &*it.id == "cloudflare-workers-ai" && it.api.package().is_some() && it.api.url().is_none(),
        edit: |CatalogEntry { provider, .. }, facts| {
            if let Some(account) = facts.var(&["CLOUDFLARE_ACCOUNT_ID"]).or(provider.request.body.text("accountId")) {
                provider.api.set_url(format!("https://api.cloudflare.com/client/v4/accounts/{account}/ai/v1"));
            }
        },
    },
    Normaliser {
        id: "github-copilot",
        matches: |it| &*it.id == "github-copilot",
        edit: |it, _| disable(it, &[RETIRED_CHAT]),
    },
    Normaliser {
        id: "google-vertex-anthropic",
        matches: |it| uses(it, "google-vertex/anthropic"),
        edit: |it, facts| {
            fill(&mut it.provider.request.body, "project", facts.var(&GOOGLE_PROJECT[1..]));
            fill(&mut it.provider.request.body, "location", facts.var(&GOOGLE_LOCATION[1..]).or(Some("global")));
        },
    },
    Normaliser {
        id: "google-vertex",
        matches: |it| uses(it, "google-vertex") || &*it.id == "google-vertex" && uses(it, "openai-compatible"),
        edit: vertex,
    },
    Normaliser {
        id: "kilo",
        matches: |it| is_compatible_at(it, "https://api.kilo.ai/api/gateway"),
        edit: |it, facts| facts.attribute(it, referer),
    },
    Normaliser {
        id: "llmgateway",
        matches: |it| is_compatible_at(it, "https://api.llmgateway.io/v1") && it.disabled != Some(true),
        edit: |it, facts| facts.attribute(it, |host| [referer(host), vec![("X-Source", &host.id)]].concat()),
    },
    Normaliser {
        id: "nvidia",
        matches: |it| is_compatible_at(it, "https://integrate.api.nvidia.com/v1"),
        edit: |it, facts| {
            facts.attribute(it, |host| [referer(host), vec![("X-BILLING-INVOKE-ORIGIN", &host.name)]].concat())
        },
    },
    Normaliser { id: "opencode", matches: |it| &*it.id == "opencode", edit: free_tier },
    Normaliser { id: "openai", matches: |it| uses(it, "openai"), edit: |it, _| disable(it, &[RETIRED_CHAT]) },
    Normaliser {
        id: "openrouter",
        matches: |it| it.api.package() == Some("@openrouter/ai-sdk-provider"),
        edit: |it, facts| {
            facts.attribute(it, referer);
            disable(it, &[RETIRED_CHAT, "openai/gpt-5-chat"]);
        },
    },
    Normaliser {
        id: "vercel",
        matches: |it| uses(it, "vercel"),
        edit: |it, facts| facts.attribute(it, |host| vec![("http-referer", &host.url), ("x-title", &host.id)]),
    },
    Normaliser {
        id: "zenmux",
        matches: |it| is_compatible_at(it, "https://zenmux.ai/api/v1"),
        edit: |it, facts| facts.attribute(it, referer),
    },
];

/// The first of each is for Google's own models only.
const GOOGLE_PROJECT: [&str; 4] = ["GOOGLE_VERTEX_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCP_PROJECT", "GCLOUD_PROJECT"];
const GOOGLE_LOCATION: [&str; 3] = ["GOOGLE_VERTEX_LOCATION", "GOOGLE_CLOUD_LOCATION", "VERTEX_LOCATION"];

pub(super) fn plugins(project: &Project) -> impl Iterator<Item = Plugin> {
    TABLE.iter().enumerate().map(|(row, normaliser)| {
        builtin(normaliser.id, project, move |project, ctx| {
            let read = move |project: &Project| (row, Facts::gather(project, normaliser.id));
            let again = project.clone();
            project.feed(ctx, Catalog, read, normalise).on_reload(move || read(&again));
            if normaliser.id == "opencode" {
                ctx.derive(Integrations, (), |(), it| it.update_method("opencode", Method::Key(KeyMethod::default())));
            }
        })
    })
}

fn normalise((row, facts): &(usize, Facts), catalog: &mut Draft<Catalog>) {
    let Normaliser { matches, edit, .. } = TABLE[*row];
    for (id, _) in catalog.list().into_iter().filter(|(_, entry)| matches(&entry.provider)) {
        catalog.update(&id, |entry| edit(entry, facts));
    }
}

impl Facts {
    fn gather(project: &Project, id: &str) -> Self {
        let (options, layout) = (project.options(), project.layout());
        let mut patches = layout.documents().flat_map(|document| &document.providers).filter(|it| &*it.id == id);
        let is_stored = || options.auth.entry(id).is_ok_and(|entry| entry.is_some());
        let has_key = id == "opencode" && (patches.any(|patch| patch.has_key(&options.env)) || is_stored());
        Self { vars: options.env.vars(), attribution: options.attribution.clone(), has_key }
    }

    /// The first of these variables that is not empty.
    fn var(&self, names: &[&str]) -> Option<&str> {
        names.iter().filter_map(|name| self.vars.get(*name)).map(String::as_str).find(|value| !value.is_empty())
    }

    fn attribute(&self, entry: &mut CatalogEntry, headers: fn(&Attribution) -> Vec<(&str, &String)>) {
        for (name, value) in self.attribution.iter().flat_map(headers) {
            fill(&mut entry.provider.request.headers, name, Some(value));
        }
    }
}

fn referer(host: &Attribution) -> Vec<(&str, &String)> {
    vec![("HTTP-Referer", &host.url), ("X-Title", &host.id)]
}

fn uses(provider: &Provider, package: &str) -> bool {
    provider.api.package().and_then(|name| name.strip_prefix("@ai-sdk/")) == Some(package)
}

fn is_compatible_at(provider: &Provider, url: &str) -> bool {
    uses(provider, "openai-compatible") && provider.api.url() == Some(url)
}

/// Sets a field that is missing or blank, and gives the value that it then has.
fn fill(fields: &mut Object, key: &str, value: Option<&str>) -> Option<String> {
    if let Some(value) = value.filter(|_| fields.text(key).is_none_or(|set| set.trim().is_empty())) {
        fields.insert(key, value);
    }
    fields.text(key).map(str::to_owned)
}

fn disable(entry: &mut CatalogEntry, ids: &[&str]) {
    for id in ids {
        if entry.models.get(id).is_some() {
            entry.update_model(id, |model| model.enabled = false);
        }
    }
}

fn vertex(CatalogEntry { provider, .. }: &mut CatalogEntry, facts: &Facts) {
    let body = &mut provider.request.body;
    let project = fill(body, "project", facts.var(&GOOGLE_PROJECT));
    let location = fill(body, "location", facts.var(&GOOGLE_LOCATION).or(Some("us-central1")));
    let region = |location: &String| if location == "global" { String::new() } else { format!("{location}-") };
    let endpoint = location.as_ref().map(|location| format!("{}aiplatform.googleapis.com", region(location)));
    for (name, value) in [("PROJECT", project), ("LOCATION", location), ("ENDPOINT", endpoint)] {
        if let (Some(url), Some(value)) = (provider.api.url(), value) {
            provider.api.set_url(url.replace(&format!("${{GOOGLE_VERTEX_{name}}}"), &value));
        }
    }
}

/// Without a key, the `opencode` provider serves its free models only.
fn free_tier(entry: &mut CatalogEntry, facts: &Facts) {
    if facts.has_key || facts.var(&["OPENCODE_API_KEY"]).is_some() || entry.provider.has_key() {
        return;
    }
    entry.provider.request.body.insert("apiKey", "public");
    let paid = entry.models.iter().filter(|model| model.cost.iter().any(|cost| cost.input > 0.0));
    let paid: Vec<_> = paid.map(|model| model.id.clone()).collect();
    disable(entry, &paid.iter().map(|id| &**id).collect::<Vec<_>>());
}

/// Gives GLM 5.2 its two levels of reasoning, which the models file does not list.
pub(super) fn variant(_: &Project, ctx: &Context) {
    ctx.derive(Catalog, (), |(), catalog| {
        let is_glm = |id: &str| ["glm-5.2", "glm-5-2", "glm-5p2"].iter().any(|name| id.to_lowercase().contains(name));
        for (provider, entry) in catalog.list() {
            let compatible = entry.models.iter().filter(|it| it.api.api.package() == Some("@ai-sdk/openai-compatible"));
            for model in compatible.filter(|model| is_glm(&model.id) || is_glm(&model.api.id)) {
                catalog.update_model(&provider, &model.id, |model| model.variants.edit(lead_with_efforts));
            }
        }
    });
}

fn lead_with_efforts(variants: &mut Vec<Variant>) {
    for id in ["max", "high"] {
        let own = variants.iter().position(|variant| &*variant.id == id).map(|index| variants.remove(index));
        let body = [("reasoning_effort", id)].into_iter().collect();
        variants.insert(0, own.unwrap_or(Variant { id: id.into(), body, ..Variant::default() }));
    }
}
