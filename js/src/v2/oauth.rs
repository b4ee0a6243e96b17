//! The functions of a V2 OAuth method, as callbacks that the host can call.

use plugfold_core::{
    BoxError,
    domains::{Authorization, AuthorizationMode, Callback, Credential, Method, OauthMethod},
};
use plugfold_sandbox::{
    Deadline, Handle, Sandbox, Serde,
    rquickjs::{Ctx, FromJs, Function, Object, Result, Value},
};
use serde::{Serialize, de::DeserializeOwned};

/// Gives an OAuth method the `authorize`, `refresh` and `label` that are in `functions`.
pub(super) fn with_callbacks(method: Method, functions: &Object<'_>) -> Result<Method> {
    let Method::Oauth(method) = method else { return Ok(method) };
    let sandbox = super::sandbox(functions.ctx())?;
    let function = |name| {
        Ok::<_, plugfold_sandbox::rquickjs::Error>(
            functions.get::<_, Option<Handle>>(name)?.map(|it| (sandbox.clone(), it)),
        )
    };
    let authorize = function("authorize")?.map(|(sandbox, authorize)| callback(sandbox, authorize, authorization));
    let refresh = function("refresh")?.map(|(sandbox, refresh)| {
        let tagged = callback(sandbox, refresh, parsed);
        Callback::new(move |credential| tagged.call(Credential::Oauth(credential)))
    });
    let describe = function("label")?.map(|(sandbox, label)| {
        let tagged = callback(sandbox, label, parsed);
        Callback::new(move |credential| tagged.call(Credential::Oauth(credential)))
    });
    Ok(Method::Oauth(OauthMethod { authorize, refresh, describe, ..method }))
}

/// A method as a plugin has edited it in plain JSON, with the callbacks that it had.
pub(super) fn edited(old: &Method, new: Method) -> Method {
    match (old, new) {
        (Method::Oauth(old), Method::Oauth(OauthMethod { id, label, prompts, .. })) => {
            let prompts = if serde_json::json!(prompts) == serde_json::json!(old.prompts) {
                old.prompts.clone()
            } else {
                prompts
            };
            Method::Oauth(OauthMethod { id, label, prompts, ..old.clone() })
        }
        (Method::Key(old), Method::Key(new)) => {
            Method::Key(plugfold_core::domains::KeyMethod { authorize: old.authorize.clone(), ..new })
        }
        (_, new) => new,
    }
}

type Convert<O> = for<'js> fn(&Ctx<'js>, Value<'js>) -> Result<O>;

/// Whoever calls it sets the time limit, since a login waits for the user.
fn callback<I, O>(sandbox: Sandbox, function: Handle, convert: Convert<O>) -> Callback<I, O>
where
    I: Serialize + Send + 'static,
    O: Send + 'static,
{
    Callback::new(move |input: I| {
        let (sandbox, function) = (sandbox.clone(), function.clone());
        async move {
            let deadline = Deadline::new("a login", None);
            let call = sandbox.call(&deadline, |ctx| function.get::<Function>(ctx)?.call((Serde(input),)), convert);
            Ok::<_, BoxError>(call.await?)
        }
    })
}

fn parsed<'js, T: DeserializeOwned>(ctx: &Ctx<'js>, value: Value<'js>) -> Result<T> {
    Serde::from_js(ctx, value).map(|Serde(parsed)| parsed)
}

fn authorization<'js>(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Authorization> {
    let begun = Object::from_js(ctx, value)?;
    let Serde::<AuthorizationMode>(mode) = begun.get("mode")?;
    let login: Convert<Credential> = |ctx, value| parsed(ctx, value).map(Credential::Oauth);
    let callback = callback(super::sandbox(ctx)?, begun.get("callback")?, login);
    Ok(Authorization { url: begun.get("url")?, instructions: begun.get("instructions")?, mode, callback })
}
