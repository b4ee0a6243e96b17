//! The `auth` hook: login methods and a loader for one integration.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use plugfold_core::{
    BoxError, Draft, Location, Origin,
    domains::{
        self, AuthLoader, Authorization, AuthorizationMode, Callback, Credential, Fetch, FetchRequest, FetchResponse,
        Inputs, Integrations, KeyCredential, KeyMethod, LoaderInput, OauthCredential, OauthMethod, Prompt,
        ProviderOptions,
    },
};
use plugfold_sandbox::{Deadline, Handle, Serde, Thrown, from_js, function_location, promise, to_js};
use plugfold_web::{Body, call_fetch};
use rquickjs::{Ctx, Function, Object, Result, Value};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::{
    active::{Active, Method, on_executor},
    loader::method,
};

/// An `auth` hook as its plugin wrote it.
pub(super) struct Auth {
    provider: String,
    methods: Vec<LoginMethod>,
    loader: Option<Method>,
    location: Option<Location>,
}

struct LoginMethod {
    facts: Facts,
    /// Each with its `condition` and its `validate`.
    prompts: Vec<(Prompt, Option<Method>, Option<Method>)>,
    authorize: Option<Method>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Facts {
    Oauth { label: String },
    Api { label: Option<String> },
}

/// What the hook gives its integration.
#[derive(PartialEq)]
struct Offer {
    id: String,
    methods: Vec<domains::Method>,
    loader: Option<AuthLoader>,
    location: Location,
}

impl Auth {
    pub fn read(hook: &Object<'_>) -> Result<Self> {
        let provider: Value = hook.get("provider")?;
        if !provider.is_string() {
            return Err(Thrown::type_error("`provider` must be a string").throw(hook.ctx()));
        }
        let methods = hook.get::<_, Option<Vec<Object>>>("methods")?.unwrap_or_default();
        let functions = methods.iter().map(|it| method(it, "authorize")).chain([method(hook, "loader")]);
        Ok(Self {
            provider: provider.get()?,
            location: functions.flatten().flatten().find_map(|function| function_location(&function)),
            methods: methods.iter().map(LoginMethod::read).collect::<Result<_>>()?,
            loader: Method::of(hook, "loader")?,
        })
    }

    pub fn register(self, active: &Arc<Active>) {
        let offer = Offer {
            id: self.provider,
            methods: self.methods.into_iter().enumerate().map(|(index, method)| method.adapt(active, index)).collect(),
            loader: self.loader.map(|loader| bind(active, loader, load)),
            location: self.location.unwrap_or_else(|| active.location()),
        };
        active.ctx.derive(Integrations, offer, |offer, draft: &mut Draft<Integrations>| {
            draft.cite(&Origin::new(offer.location.clone()));
            draft.update(&offer.id, |integration| {
                // The last plugin to name a provider supplies all its ways to log in.
                integration.methods.edit(|methods| {
                    methods.retain(|method| matches!(method, domains::Method::Env { .. }));
                    methods.splice(..0, offer.methods.iter().cloned());
                });
                integration.loader = offer.loader.clone().or(integration.loader.take());
            });
        });
    }
}

impl LoginMethod {
    fn read(object: &Object<'_>) -> Result<Self> {
        let prompt = |prompt: &Object<'_>| {
            let Serde(facts) = prompt.as_value().get()?;
            Ok((facts, Method::of(prompt, "condition")?, Method::of(prompt, "validate")?))
        };
        let prompts = object.get::<_, Option<Vec<Object>>>("prompts")?.unwrap_or_default();
        Ok(Self {
            facts: object.as_value().get::<Serde<Facts>>()?.0,
            prompts: prompts.iter().map(prompt).collect::<Result<_>>()?,
            authorize: Method::of(object, "authorize")?,
        })
    }

    fn adapt(self, active: &Arc<Active>, index: usize) -> domains::Method {
        let prompts = self.prompts.into_iter().map(|(prompt, condition, validate)| Prompt {
            condition: condition.map(|method| bind(active, method, applies)),
            validate: validate.map(|method| bind(active, method, complaint)),
            ..prompt
        });
        let prompts = prompts.collect();
        match self.facts {
            Facts::Api { label } => domains::Method::Key(KeyMethod {
                label: label.map(Into::into),
                prompts,
                authorize: self.authorize.map(|method| {
                    bind(active, method, |active, method, inputs: Inputs| {
                        log_in(active, method, String::new(), vec![json!(inputs)])
                    })
                }),
            }),
            Facts::Oauth { label } => {
                let id = format!("oauth-{index}");
                domains::Method::Oauth(OauthMethod {
                    id: id.as_str().into(),
                    label: label.into(),
                    prompts,
                    authorize: self.authorize.map(|method| {
                        bind(active, method, move |active, method, inputs| {
                            authorize(active, method, id.clone(), inputs)
                        })
                    }),
                    ..OauthMethod::default()
                })
            }
        }
    }
}

/// A callback that runs on the executor, whichever runtime calls it, since JavaScript needs its large stacks.
fn bind<I, O: Send + 'static, F>(
    active: &Arc<Active>,
    method: Method,
    run: impl Fn(Arc<Active>, Method, I) -> F + Send + Sync + 'static,
) -> Callback<I, O>
where
    F: Future<Output = std::result::Result<O, BoxError>> + Send + 'static,
{
    let active = active.clone();
    Callback::new(move |input| on_executor(run(active.clone(), method.clone(), input)))
}

type Outcome<T> = std::result::Result<T, BoxError>;

async fn applies(active: Arc<Active>, condition: Method, inputs: Inputs) -> Outcome<bool> {
    let answer: Json = active.call(&condition, &[json!(inputs)], &active.hook_deadline("`condition`")).await?;
    Ok(![Json::Null, false.into(), 0.into(), "".into()].contains(&answer))
}

async fn complaint(active: Arc<Active>, validate: Method, answer: String) -> Outcome<Option<String>> {
    let complaint: Json = active.call(&validate, &[answer.into()], &active.hook_deadline("`validate`")).await?;
    Ok(complaint.as_str().filter(|text| !text.is_empty()).map(str::to_owned))
}

#[derive(Deserialize)]
struct Begun {
    #[serde(default)]
    url: String,
    #[serde(default)]
    instructions: String,
    method: AuthorizationMode,
}

/// Logins have no time limit here, since they wait for the user.
async fn authorize(active: Arc<Active>, authorize: Method, id: String, inputs: Inputs) -> Outcome<Authorization> {
    let deadline = Deadline::new("the login", None);
    let begun = active.sandbox.call(
        &deadline,
        |js| authorize.apply(js, &[json!(inputs)]),
        |_, begun| Ok((begun.get::<Serde<Begun>>()?.0, Method::of(&begun.get()?, "callback")?)),
    );
    let (Begun { url, instructions, method: mode }, callback) = begun.await?;
    let callback =
        bind(&active, callback.ok_or("`authorize` returned no `callback` function")?, move |active, method, code| {
            log_in(active, method, id.clone(), Option::<String>::into_iter(code).map(Json::from).collect())
        });
    Ok(Authorization { url, instructions, mode, callback })
}

async fn log_in(active: Arc<Active>, method: Method, method_id: String, args: Vec<Json>) -> Outcome<Credential> {
    let result: Json = active.call(&method, &args, &Deadline::new("the login", None)).await?;
    let Some(mut fields) = result.as_object().filter(|_| result["type"] == "success").cloned() else {
        let cause = result["error"].as_str().map(|cause| format!(": {cause}")).unwrap_or_default();
        return Err(format!("the login failed{cause}").into());
    };
    let credential = if fields.contains_key("refresh") {
        // Whatever else the plugin returns, such as `accountId`, it expects to find again in its loader.
        fields.retain(|key, _| !["type", "provider", "refresh", "access", "expires"].contains(&key.as_str()));
        Credential::Oauth(OauthCredential {
            method_id,
            metadata: fields.into(),
            ..OauthCredential::deserialize(&result)?
        })
    } else {
        Credential::Key(
            KeyCredential::deserialize(&result).map_err(|_| "the login gave neither a `key` nor a `refresh` token")?,
        )
    };
    Ok(credential)
}

async fn load(active: Arc<Active>, loader: Method, input: LoaderInput) -> Outcome<ProviderOptions> {
    let deadline = active.hook_deadline("the auth loader");
    let loaded = active.sandbox.call(
        &deadline,
        |js| loader.call(js, vec![get_auth(js, input.auth)?, to_js(js, &input.provider)?]),
        |js, options| {
            let fetch = options.as_object().map(|options| method(options, "fetch")).transpose()?.flatten();
            Ok((from_js(&options)?, fetch.map(|fetch| Handle::new(js, fetch))))
        },
    );
    let (options, fetch) = loaded.await?;
    let options = options.as_object().cloned().unwrap_or_default().into();
    let fetch = fetch.map(|fetch| Fetch::new(move |request| on_executor(send(active.clone(), fetch.clone(), request))));
    Ok(ProviderOptions { options, fetch })
}

fn get_auth<'js>(js: &Ctx<'js>, auth: Callback<(), Option<Json>>) -> Result<Value<'js>> {
    let read = move |js: Ctx<'js>| {
        let entry = auth.call(());
        promise(&js, async { entry.await.map(|entry| entry.map(Serde)).map_err(Thrown::new) })
    };
    Function::new(js.clone(), read).map(Function::into_value)
}

async fn send(active: Arc<Active>, fetch: Handle, request: FetchRequest) -> Outcome<FetchResponse> {
    let builder = http::Request::builder().method(request.method.as_str()).uri(request.url);
    let builder = request.headers.into_iter().fold(builder, |builder, (name, value)| builder.header(name, value));
    let request = builder.body(request.body.map_or_else(Body::empty, Body::from))?;
    let (head, body) = call_fetch(&active.sandbox, &fetch, request).await?.into_parts();
    // The stream holds the plugin, so that an answer under way outlives a reload.
    let body = body.into_data_stream().map_ok(move |chunk| (&active, Vec::from(chunk)).1).err_into();
    Ok(FetchResponse { status: head.status.as_u16(), headers: header_pairs(&head.headers), body: body.boxed() })
}

pub(crate) fn header_pairs(headers: &http::HeaderMap) -> Vec<(String, String)> {
    headers
        .iter()
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()))
        .collect()
}
