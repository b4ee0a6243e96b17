//! The built-in provider plugins: one engine for all twelve, driven by [`table`].

mod ask;
mod methods;
mod models;
mod requests;
mod table;

use std::sync::Arc;

use ask::Ask;
use futures_util::future::BoxFuture;
use plugfold_core::{
    BoxError, Context, Draft, Handler, Hook, Plugin, Problem,
    domains::{
        AuthLoader, Catalog, CatalogEntry, Credential, FetchRequest, Integration, Integrations, Method,
        OauthCredential, Object,
    },
    hooks::{ChatHeaders, ChatParams, SmallModel},
};
use serde_json::Value;

use super::{Auth, OauthClient, now};
use crate::{Attribution, Options, Project, defaults::builtin};

type Headers = fn(&Value, Option<&Attribution>) -> Vec<(&'static str, String)>;

struct Provider {
    id: &'static str,
    /// The variables that hold its key, for when the models file does not say.
    env: &'static [&'static str],
    /// What its key method asks, if it has one.
    key: Option<&'static [Ask]>,
    oauth: Option<Oauth>,
    /// Where a subscription's requests go, given what is stored with its tokens.
    api: fn(&Object) -> Option<String>,
    /// Under OAuth, requests go through a `fetch` that sends this. Without one, the token is the `apiKey`.
    bearer: Option<Bearer>,
    /// Finishes a request in that `fetch`.
    prepare: fn(&mut FetchRequest, &requests::Session<'_>),
    /// What it adds in `chat.headers`.
    headers: Option<Headers>,
    /// Whether to clear `maxOutputTokens`, given the input and output of `chat.params`.
    drops_output_limit: Option<fn(&Value, &Value) -> bool>,
    /// Its choices for the small model, best first.
    small_models: &'static [&'static str],
    listing: Option<models::Listing>,
    /// Applied to its catalog entry under OAuth, or once it has a listing.
    adjust_models: Option<fn(&mut CatalogEntry, &models::Account)>,
}

struct Oauth {
    asks: &'static [Ask],
    /// The site to log in at, given the answers.
    issuer: fn(&Object) -> Result<String, String>,
    /// Below the issuer, or a whole URL.
    token_path: &'static str,
    scopes: fn(&Object) -> String,
    /// The id, label and flow of each method.
    flows: &'static [(&'static str, &'static str, Flow)],
    renews: bool,
    stored_as: fn(OauthCredential) -> Credential,
}

/// A path is that of the flow's first endpoint, below the issuer.
#[derive(Clone, Copy)]
enum Flow {
    Browser(&'static str),
    Device(&'static str),
    OpenaiDevice,
    AzureCli,
}

#[derive(Clone, Copy)]
enum Bearer {
    Access,
    Refresh,
    AzureCli,
}

/// A provider with one project's settings.
struct Setup {
    provider: &'static Provider,
    options: Options,
    client: OauthClient,
}

/// What an active provider plugin gives to its integration.
#[derive(Clone)]
pub(super) struct Active {
    setup: Arc<Setup>,
    methods: Vec<Method>,
    pub loader: AuthLoader,
    /// What is wrong with its client in the config.
    problem: Option<Problem>,
}

/// The plugins `auth/<provider>`, unless `OPENCODE_DISABLE_DEFAULT_PLUGINS` is set.
pub(crate) fn plugins(project: &Project) -> Vec<Plugin> {
    let enabled = table::PROVIDERS.iter().filter(|_| !project.options().switch("OPENCODE_DISABLE_DEFAULT_PLUGINS"));
    enabled.map(|it| builtin(&format!("auth/{}", it.id), project, |project, ctx| it.register(project, ctx))).collect()
}

/// The option that holds what a login to this provider asks when `variable` is not set.
pub(super) fn option_for(provider: &str, variable: &str) -> Option<&'static str> {
    Some(Provider::find(provider)?.key?.iter().find(|ask| ask.variable == Some(variable))?.key)
}

impl Provider {
    fn find(id: &str) -> Option<&'static Self> {
        table::PROVIDERS.iter().find(|provider| provider.id == id)
    }

    fn register(&'static self, project: &Project, ctx: &Context) {
        let options = project.options();
        project.feed(ctx, Integrations, |project| self.activate(project), Active::publish);
        if self.adjust_models.is_some() {
            let (account, again) = (move |project: &Project| self.activate(project).setup.account(), project.clone());
            project.feed(ctx, Catalog, account, models::apply).on_reload(move || account(&again));
        }
        let auth = options.auth.clone();
        ctx.on_close(async move {
            auth.0.built_in.lock().remove(self.id);
            Ok(())
        });

        let applies = |input: &Value| input["model"]["providerID"].as_str().is_some_and(|id| self.covers(id));
        if let Some(headers) = self.headers {
            let host = options.attribution.clone();
            let add = move |input: &Value, output: &mut Value| {
                if let Some(all) = output.get_mut("headers").and_then(Value::as_object_mut).filter(|_| applies(input)) {
                    all.extend(
                        headers(input, host.as_ref()).into_iter().map(|(name, value)| (name.into(), value.into())),
                    );
                }
            };
            ctx.hook_json(ChatHeaders::NAME, Rule(add));
        }
        if let Some(drops) = self.drops_output_limit {
            let clear = move |input: &Value, output: &mut Value| {
                if applies(input) && drops(input, output) {
                    output.as_object_mut().and_then(|params| params.shift_remove("maxOutputTokens"));
                }
            };
            ctx.hook_json(ChatParams::NAME, Rule(clear));
        }
        if !self.small_models.is_empty() {
            let choose = move |input: &Value, output: &mut Value| {
                let best = self.small_models.iter().find_map(|id| input["provider"]["models"].get(id));
                if let Some((model, output)) =
                    best.filter(|_| input["provider"]["id"] == self.id).zip(output.as_object_mut())
                {
                    output.insert("model".into(), model.clone());
                }
            };
            ctx.hook_json(SmallModel::NAME, Rule(choose));
        }
    }

    /// Its part in the integration under the present config. It stays the same while the client does.
    fn activate(&'static self, project: &Project) -> Active {
        let (layout, auth) = (project.layout(), &project.auth().0);
        let configured = layout.documents().rev().find_map(|document| {
            Some(document.tree.root().get("provider")?.get(self.id)?.get("options")?.get("oauth")?.parse())
        });
        let given = auth.clients.lock().get(self.id).cloned().map(Ok).or(configured).transpose();
        let (problem, client) = (given.clone().err(), given.ok().flatten().unwrap_or_default());

        let mut all = auth.built_in.lock();
        all.retain(|id, active| *id != self.id || (active.setup.client == client && active.problem == problem));
        let build = || {
            let setup = Arc::new(Setup { provider: self, options: project.options().clone(), client });
            Active { methods: setup.methods(), loader: setup.loader(), setup, problem }
        };
        all.entry(self.id).or_insert_with(build).clone()
    }

    /// Older configs have a provider of their own for Copilot on GitHub Enterprise.
    fn covers(&self, id: &str) -> bool {
        id == self.id || (self.id == "github-copilot" && id.contains(self.id))
    }
}

impl Setup {
    fn api(&self, metadata: &Object) -> Option<String> {
        self.client
            .api_url
            .as_ref()
            .map(|url| url.trim_end_matches('/').to_owned())
            .or_else(|| (self.provider.api)(metadata))
    }

    fn unexpired<'a>(&self, tokens: &'a OauthCredential) -> Result<&'a str, Problem> {
        if tokens.expires == 0 || tokens.expires > now() {
            return Ok(&tokens.access);
        }
        let id = self.provider.id;
        let problem =
            Problem::error("auth-expired", format!("the token of {id} has expired, and cannot be renewed here"));
        Err(problem
            .help(format!("run `plugfold auth login {id}`; an OAuth login needs provider.{id}.options.oauth.clientId")))
    }
}

impl Active {
    /// Makes no integration for a provider that neither the models file nor the user has named.
    fn publish(&self, draft: &mut Draft<Integrations>) {
        self.problem.iter().for_each(|problem| draft.report(problem.clone()));
        let Setup { provider, client, .. } = &*self.setup;
        if client.client_id.is_some() || draft.get(provider.id).is_some() {
            draft.update(provider.id, |integration| self.apply(integration));
        }
    }

    pub(super) fn apply(&self, integration: &mut Integration) {
        self.methods.iter().for_each(|method| integration.set_method(method.clone()));
        // As in OpenCode, a subscription is offered before the key method, which the models file has already added.
        integration.methods.edit(|methods| methods.sort_by_key(|method| !matches!(method, Method::Oauth(_))));
        if integration.methods.iter().all(super::login::can_log_in) {
            integration
                .set_method(Method::Env { names: self.setup.provider.env.iter().map(|&name| name.into()).collect() });
        }
        integration.loader.get_or_insert_with(|| self.loader.clone());
    }
}

impl PartialEq for Active {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.setup, &other.setup)
    }
}

/// A hook that never waits. On JSON, so that what it does not touch stays exactly as it was.
struct Rule<F>(F);

impl<F: Fn(&Value, &mut Value) + Send + Sync + 'static> Handler for Rule<F> {
    fn call<'a>(&'a self, input: &'a Value, output: &'a mut Value) -> BoxFuture<'a, Result<(), BoxError>> {
        (self.0)(input, output);
        Box::pin(std::future::ready(Ok(())))
    }
}
