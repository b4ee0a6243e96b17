//! A provider's login methods.

use std::{os::unix::fs::PermissionsExt, sync::Arc};

use futures_util::FutureExt;
use plugfold_core::{
    BoxError,
    domains::{Authorization, Callback, Credential, Inputs, KeyMethod, Method, OauthCredential, OauthMethod, Object},
};

use super::{
    super::oauth::{NEVER, Server, automatic},
    Ask, Flow, Oauth, Setup,
    requests::{AZURE_SCOPE, azure_token},
};

impl Setup {
    /// The OAuth methods that can work here, then the key method.
    pub(super) fn methods(self: &Arc<Self>) -> Vec<Method> {
        let key = self.provider.key.map(|asks| {
            Method::Key(KeyMethod { prompts: Ask::prompts(asks, &self.options.env), ..KeyMethod::default() })
        });
        let flows = self.provider.oauth.iter().flat_map(|oauth| oauth.flows.iter().map(move |flow| (oauth, flow)));
        let usable = flows.filter(|(_, (.., flow))| match flow {
            Flow::AzureCli => self.has_program("az"),
            _ => self.client.client_id.is_some(),
        });
        let method = |(oauth, &(id, label, flow)): (&'static Oauth, &(&str, &str, Flow))| {
            let (starter, renewer) = (self.clone(), self.clone());
            let refresh = move |tokens: OauthCredential| {
                let server = renewer.server(oauth, tokens.metadata);
                async move { server?.refresh(tokens.refresh).await }
            };
            Method::Oauth(OauthMethod {
                id: id.into(),
                label: label.into(),
                prompts: Ask::prompts(oauth.asks, &self.options.env),
                authorize: Some(Callback::new(move |inputs| starter.clone().authorize(oauth, flow, inputs))),
                refresh: oauth.renews.then(|| Callback::new(refresh)),
                describe: None,
            })
        };
        usable.map(method).chain(key).collect()
    }

    async fn authorize(
        self: Arc<Self>,
        oauth: &'static Oauth,
        flow: Flow,
        inputs: Inputs,
    ) -> Result<Authorization, BoxError> {
        let answer = |ask: &Ask| Some((ask.field, inputs.get(ask.key).filter(|answer| !answer.is_empty())?.clone()));
        let metadata: Object = oauth.asks.iter().filter_map(answer).collect();
        match flow {
            Flow::Browser(path) => self.server(oauth, metadata)?.browser(path).await,
            Flow::Device(path) => self.server(oauth, metadata)?.device(path).await,
            Flow::OpenaiDevice => self.server(oauth, metadata)?.openai_device().await,
            Flow::AzureCli => {
                // The Azure CLI keeps the tokens; the entry only records that it is to be asked.
                let finish = async move {
                    azure_token(&self.options.env, AZURE_SCOPE).await?;
                    let (refresh, access) = ("azure-cli".into(), "azure-cli".into());
                    Ok(Credential::Oauth(OauthCredential {
                        method_id: String::new(),
                        refresh,
                        access,
                        expires: NEVER,
                        metadata,
                    }))
                };
                Ok(automatic(String::new(), "Using the account that `az login` signed in.".into(), finish.boxed()))
            }
        }
    }

    fn server(&self, oauth: &Oauth, metadata: Object) -> Result<Server, BoxError> {
        let issuer = match &self.client.issuer {
            Some(issuer) => issuer.trim_end_matches('/').to_owned(),
            None => (oauth.issuer)(&metadata)?,
        };
        // An issuer that the user names serves every endpoint, also one that the provider keeps on another host.
        let token_url = match url::Url::parse(oauth.token_path) {
            Ok(url) if self.client.issuer.is_none() => url.into(),
            Ok(url) => format!("{issuer}{}", url.path()),
            Err(_) => format!("{issuer}{}", oauth.token_path),
        };
        let scopes = (oauth.scopes)(&metadata).split_whitespace().map(str::to_owned).collect();
        Ok(Server {
            env: self.options.env.clone(),
            client: self.client.clone(),
            issuer,
            token_url,
            scopes,
            metadata,
            stored_as: oauth.stored_as,
        })
    }

    fn has_program(&self, name: &str) -> bool {
        let runs = |folder: std::path::PathBuf| {
            folder.join(name).metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
        };
        self.options.var("PATH").is_some_and(|path| std::env::split_paths(&path).any(runs))
    }
}
