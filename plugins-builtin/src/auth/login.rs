//! Taking a user through a login method.

use std::time::Duration;

use plugfold_core::{
    BoxError, Problem,
    domains::{
        AuthorizationMode, Callback, Credential, Inputs, KeyCredential, KeyMethod, Method, OauthMethod, Prompt,
        PromptKind,
    },
};

use super::{Auth, normal};

const OAUTH_TIME_LIMIT: Duration = Duration::from_secs(600);
const MAX_TRIES: usize = 5;

/// What a login needs from the user.
#[derive(Clone, Debug)]
pub enum Question {
    /// One of the method's prompts. The answer to a selection is the `value` of an option.
    Prompt {
        /// What to ask.
        prompt: Prompt,
        /// What was wrong with the previous answer to it.
        complaint: Option<String>,
    },
    /// The key, which should not be shown as it is typed.
    Key,
    /// Tell the user where to go, and return at once. The answer is ignored.
    Visit {
        /// The page, or nothing if the method has none.
        url: String,
        /// What to do there.
        instructions: String,
    },
    /// The code that the page showed.
    Code,
}

type User = Callback<Question, String>;

impl Auth {
    /// The ways to log in to an integration. A plain key serves for one that offers none.
    pub fn methods(&self, id: &str) -> Result<Vec<Method>, Problem> {
        let offered: Vec<_> =
            self.integration(normal(id))?.methods.iter().filter(|method| can_log_in(method)).cloned().collect();
        Ok(if offered.is_empty() { vec![Method::Key(KeyMethod::default())] } else { offered })
    }

    /// Runs one of an integration's [methods](Self::methods), with `user` answering its questions, and
    /// stores the result. Dropping the future gives the login up.
    pub async fn login(&self, id: &str, method: &Method, user: &Callback<Question, String>) -> Result<(), Problem> {
        // Better to learn now than after the browser that nothing can be saved.
        self.entries()?;
        let credential = match method {
            Method::Key(method) => by_key(method, user).await,
            Method::Oauth(method) => by_oauth(method, user).await,
            Method::Env { names } => Err(format!("set {} instead", names.join(" or ")).into()),
        };
        let credential =
            credential.map_err(|error| Problem::error("auth-login", format!("cannot log in to {id}: {error}")))?;
        self.store(id, &credential).await?;
        if let Err(problem) = self.fetch_models(id).await {
            self.context()?.report(problem);
        }
        Ok(())
    }
}

pub(super) fn can_log_in(method: &Method) -> bool {
    !matches!(method, Method::Env { .. })
}

async fn by_key(method: &KeyMethod, user: &User) -> Result<Credential, BoxError> {
    let inputs = answers(&method.prompts, user).await?;
    if let Some(authorize) = &method.authorize {
        return authorize.call(inputs).await;
    }
    let key = user.call(Question::Key).await?.trim().to_owned();
    if key.is_empty() || key.contains(char::is_control) {
        return Err("the key is empty or has more than one line".into());
    }
    Ok(Credential::Key(KeyCredential {
        key,
        metadata: inputs.into_iter().filter(|(_, answer)| !answer.is_empty()).collect(),
    }))
}

async fn by_oauth(method: &OauthMethod, user: &User) -> Result<Credential, BoxError> {
    let authorize = method.authorize.as_ref().ok_or("the method has no authorize function")?;
    let inputs = answers(&method.prompts, user).await?;
    let attempt = async {
        let authorization = authorize.call(inputs).await?;
        user.call(Question::Visit { url: authorization.url.clone(), instructions: authorization.instructions.clone() })
            .await?;
        let code = match authorization.mode {
            AuthorizationMode::Auto => None,
            AuthorizationMode::Code => Some(user.call(Question::Code).await?.trim().to_owned()),
        };
        authorization.callback.call(code).await
    };
    let mut credential =
        tokio::time::timeout(OAUTH_TIME_LIMIT, attempt).await.map_err(|_| "it was not finished in ten minutes")??;
    if let Credential::Oauth(tokens) = &mut credential {
        tokens.method_id = method.id.to_string();
        // Tokens without a label are worth more than no tokens.
        if let Some(describe) = &method.describe
            && let Ok(Some(label)) = describe.call(tokens.clone()).await
        {
            tokens.metadata.insert("label", label);
        }
    }
    Ok(credential)
}

async fn answers(prompts: &[Prompt], user: &User) -> Result<Inputs, BoxError> {
    let mut inputs = Inputs::new();
    for prompt in prompts {
        if prompt.applies(&inputs).await? {
            inputs.insert(prompt.key.to_string(), answer(prompt, user).await?);
        }
    }
    Ok(inputs)
}

async fn answer(prompt: &Prompt, user: &User) -> Result<String, BoxError> {
    let mut complaint = None;
    for _ in 0..MAX_TRIES {
        let answer = user.call(Question::Prompt { prompt: prompt.clone(), complaint }).await?.trim().to_owned();
        let values: Vec<_> = prompt.options.iter().map(|option| &*option.value).collect();
        complaint = match &prompt.validate {
            _ if prompt.kind == PromptKind::Select && !values.contains(&&*answer) => {
                Some(format!("choose one of {}", values.join(", ")))
            }
            Some(validate) => validate.call(answer.clone()).await?,
            None => None,
        };
        if complaint.is_none() {
            return Ok(answer);
        }
    }
    Err(format!("{}: {}", prompt.key, complaint.unwrap_or_default()).into())
}
