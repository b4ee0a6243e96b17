//! Logging in, and using what was stored.

use plugfold_builtin::auth::{Auth, Question};
use plugfold_core::domains::{Callback, Credential, Method, ProviderOptions};
use plugfold_js::LanguageModel;

use crate::{Error, Problem, Runtime};

impl Runtime {
    /// The stored credentials: list them, store one, log out, or see an integration's login methods.
    pub fn auth(&self) -> &Auth {
        self.project().auth()
    }

    /// Runs one of an integration's [methods](Auth::methods), with `user` answering its questions, and stores the
    /// result. Dropping the future gives the login up.
    ///
    /// # Errors
    /// If `user` or the method fails, or the store cannot be written.
    pub async fn login(
        &self,
        integration: &str,
        method: Method,
        user: Callback<Question, String>,
    ) -> Result<(), Error> {
        let (auth, id) = (self.auth().clone(), integration.to_owned());
        Ok(self.run(async move { auth.login(&id, &method, &user).await }).await??)
    }

    /// An integration's stored credential, renewed first if it is about to expire.
    ///
    /// # Errors
    /// If the store cannot be read, or an expired token cannot be renewed.
    pub async fn credential(&self, integration: &str) -> Result<Option<Credential>, Error> {
        let (auth, id) = (self.auth().clone(), integration.to_owned());
        Ok(self.run(async move { auth.credential(&id).await }).await??)
    }

    /// What a provider's SDK needs from its credentials: the `apiKey`, and over it the options of a V1 auth
    /// plugin's `loader`. If there is a `fetch`, the provider's requests must go through it.
    ///
    /// # Errors
    /// As for [`credential`](Self::credential), or if the loader fails.
    pub async fn provider_options(&self, provider: &str) -> Result<ProviderOptions, Error> {
        let (auth, id) = (self.auth().clone(), provider.to_owned());
        let mut options = self.run(async move { auth.provider_options(&id).await }).await??;
        // A script's `fetch` must run where scripts do, whichever runtime calls it.
        options.fetch = options.fetch.map(|fetch| {
            Callback::new(move |request| {
                let call = tokio_util::task::AbortOnDropHandle::new(plugfold_js::executor().spawn(fetch.call(request)));
                async { call.await? }
            })
        });
        Ok(options)
    }

    /// Resolves a model through the `aisdk.sdk` and `aisdk.language` hooks, with its provider's
    /// [options](Self::provider_options). Nothing is cached, so keep the result.
    ///
    /// # Errors
    /// If there is no such model, if its API is no AI SDK package, or if a hook or the credentials fail.
    pub async fn language_model(&self, provider: &str, id: &str) -> Result<LanguageModel, Error> {
        let credentials = self.provider_options(provider).await?;
        let (loader, engine, provider, id) =
            (self.0.loader.clone(), self.engine().clone(), provider.to_owned(), id.to_owned());
        let model = self.run(async move { loader.language_model(&engine, &provider, &id, credentials).await }).await?;
        Ok(model.map_err(|error| Problem::from_error("language-model", error))?)
    }
}
