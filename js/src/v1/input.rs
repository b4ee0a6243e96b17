//! The `PluginInput`, and the way from its `client` to the host.

use std::sync::{Arc, Weak};

use http::{Method as Verb, Request, Response, StatusCode, header::CONTENT_TYPE};
use parking_lot::Mutex;
use plugfold_core::{BoxError, Problem};
use plugfold_sandbox::{Handle, Serde, require, to_js};
use plugfold_web::{Body, Handler, fetch_function, route_origin};
use rquickjs::{Ctx, Function, Object, Value};
use serde_json::{Value as Json, json};

use super::hooks::Hook;
use crate::{
    active::{Active, Method},
    loader::Library,
};

/// Requests to this origin from a plugin's `fetch` stay in the process. `.invalid` never resolves, so a child
/// process that is given the address reaches nothing, neither this host nor an OpenCode that runs beside it.
pub(crate) const SERVER_URL: &str = "http://plugfold.invalid";

/// What the plugin functions of one module are given.
pub(super) struct Input {
    made: Handle,
    /// The plugin, until its setup is over.
    starting: Arc<Mutex<Weak<Active>>>,
}

impl Input {
    pub async fn new(active: &Arc<Active>) -> Result<Self, Problem> {
        let starting = Arc::new(Mutex::new(Arc::downgrade(active)));
        let (loader, asker) = (active.script.loader.clone(), starting.clone());
        let (config, engine) = (active.script.config.clone(), active.ctx.engine());
        let handler = Handler::new(move |request: Request<Body>| {
            // What is published lacks all that the plugins being loaded have done, so the host cannot answer this.
            let config = (request.method() == Verb::GET && request.uri().path() == "/config").then(|| {
                let starting = asker.lock().upgrade();
                starting.map_or_else(|| config.published(&engine.snapshot()), |active| config.so_far(&active.ctx))
            });
            answer(config, loader.transport.get().cloned(), request)
        });
        let made = active.sandbox.enter(|js| Ok(Handle::new(js, create(js, active, handler)?))).await?;
        Ok(Self { made, starting })
    }

    pub fn value<'js>(&self, js: &Ctx<'js>) -> rquickjs::Result<Value<'js>> {
        self.made.get::<Object>(js)?.get("input")
    }

    /// Ends the setup, and offers the workspace adapters that it registered.
    pub async fn finish(self, active: &Arc<Active>) -> Result<(), Problem> {
        *self.starting.lock() = Weak::new();
        let workspaces = active.sandbox.enter(|js| {
            let made: Object = self.made.get(js)?;
            let Serde::<Vec<String>>(types) = made.get::<_, Function>("workspaceTypes")?.call(())?;
            Ok(Method::of(&made, "workspace")?.filter(|_| !types.is_empty()).zip(Some(types)))
        });
        if let Some((method, types)) = workspaces.await? {
            active.ctx.describe("workspaces", types.into());
            Hook { name: "experimental.workspace", method, location: None }.register(active);
        }
        Ok(())
    }
}

fn create<'js>(js: &Ctx<'js>, active: &Active, handler: Handler) -> rquickjs::Result<Value<'js>> {
    let (loader, file) = (active.script.loader.clone(), active.script.file.clone());
    let (directory, project) = (loader.options.directory.to_string_lossy(), loader.project_without_id());
    let facts =
        json!({"directory": directory, "worktree": project["worktree"], "project": project, "serverUrl": SERVER_URL});
    route_origin(js, SERVER_URL, handler.clone());
    let (host, packages) = (Object::new(js.clone())?, loader.packages.clone());
    host.set("fetch", fetch_function(js, handler)?)?;
    host.set("projectId", Function::new(js.clone(), move || loader.project_id().to_owned())?)?;
    host.set(
        "loadSdk",
        Function::new(js.clone(), move |js: Ctx<'js>| {
            packages.load(&js, Library::Sdk("@opencode-ai/sdk/client"), &file)
        })?,
    )?;
    let glue: Object = require(js, "plugfold:v1-input")?.get()?;
    glue.get::<_, Function>("create")?.call((to_js(js, &facts)?, host))
}

pub(crate) async fn answer(
    config: Option<Json>,
    transport: Option<Handler>,
    request: Request<Body>,
) -> Result<Response<Body>, BoxError> {
    let (status, body) = match (config, transport) {
        (Some(config), _) => (StatusCode::OK, config),
        (None, Some(transport)) => return transport.call(request).await,
        (None, None) => {
            let message = format!("this host does not serve {} {}", request.method(), request.uri().path());
            (StatusCode::NOT_IMPLEMENTED, json!({"name": "UnknownError", "data": {"message": message}}))
        }
    };
    Ok(Response::builder().status(status).header(CONTENT_TYPE, "application/json").body(body.to_string().into())?)
}
