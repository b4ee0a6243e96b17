//! The twelve providers.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use plugfold_core::domains::{Credential, KeyCredential, OauthCredential, Object};

use super::{
    super::oauth::claims,
    Ask, Bearer, Flow, Oauth, Provider,
    models::{self, Listing},
    requests,
};

const PLAIN: Provider = Provider {
    id: "",
    env: &[],
    key: Some(&[]),
    oauth: None,
    api: |_| None,
    bearer: None,
    prepare: |_, _| (),
    headers: None,
    drops_output_limit: None,
    small_models: &[],
    listing: None,
    adjust_models: None,
};

const STANDARD: Oauth = Oauth {
    asks: &[],
    issuer: |_| Err("it has no site".into()),
    token_path: "/oauth/token",
    scopes: |_| String::new(),
    flows: &[],
    renews: true,
    stored_as: Credential::Oauth,
};

const CLOUDFLARE_ACCOUNT: Ask = Ask::text("accountId", "Cloudflare account id").unless_set("CLOUDFLARE_ACCOUNT_ID");
const AZURE_RESOURCE: Ask =
    Ask::text("resourceName", "Azure resource name").unless_set("AZURE_RESOURCE_NAME").kept_as("accountId");
const GITLAB_INSTANCE: Ask =
    Ask::text("instanceUrl", "GitLab address (empty for gitlab.com)").optional().kept_as("enterpriseUrl");
const SNOWFLAKE_ACCOUNT: Ask = Ask::text("account", "Snowflake account identifier").kept_as("accountId");

pub(super) static PROVIDERS: [Provider; 12] = [
    Provider {
        id: "openai",
        env: &["OPENAI_API_KEY"],
        oauth: Some(Oauth {
            issuer: |_| Ok("https://auth.openai.com".into()),
            scopes: |_| "openid profile email offline_access".into(),
            flows: &[
                ("chatgpt-browser", "ChatGPT subscription, in a browser", Flow::Browser("/oauth/authorize")),
                ("chatgpt-headless", "ChatGPT subscription, with a device code", Flow::OpenaiDevice),
            ],
            stored_as: with_chatgpt_account,
            ..STANDARD
        }),
        api: |_| Some("https://chatgpt.com/backend-api/codex".into()),
        bearer: Some(Bearer::Access),
        prepare: requests::codex,
        headers: Some(requests::openai_headers),
        drops_output_limit: Some(|_, _| true),
        adjust_models: Some(models::codex),
        ..PLAIN
    },
    Provider {
        id: "github-copilot",
        env: &["GITHUB_TOKEN"],
        key: None,
        oauth: Some(Oauth {
            asks: &[
                Ask::select(
                    "deploymentType",
                    "Where is your account?",
                    &[("github.com", "GitHub.com"), ("enterprise", "GitHub Enterprise")],
                ),
                Ask::text("enterpriseUrl", "GitHub Enterprise domain").when("deploymentType", "enterprise"),
            ],
            issuer: |kept| Ok(format!("https://{}", enterprise(kept).unwrap_or("github.com"))),
            token_path: "/login/oauth/access_token",
            scopes: |_| "read:user".into(),
            flows: &[("device", "GitHub, with a device code", Flow::Device("/login/device/code"))],
            renews: false,
            stored_as: |tokens| {
                Credential::Oauth(OauthCredential { refresh: tokens.access.clone(), expires: 0, ..tokens })
            },
        }),
        api: |kept| {
            Some(
                enterprise(kept)
                    .map_or("https://api.githubcopilot.com".into(), |host| format!("https://copilot-api.{host}")),
            )
        },
        bearer: Some(Bearer::Refresh),
        prepare: requests::copilot,
        headers: Some(requests::copilot_headers),
        drops_output_limit: Some(|input, _| input["model"]["api"]["id"].as_str().is_some_and(|id| id.contains("gpt"))),
        small_models: &["gpt-5.4-nano", "gpt-4.1", "gpt-4o", "gpt-4o-mini"],
        listing: Some(Listing { path: "/models", needs_oauth: true, field: "data" }),
        adjust_models: Some(models::copilot),
    },
    Provider {
        id: "modal",
        env: &["MODAL_PROXY_TOKEN"],
        listing: Some(Listing { path: "/models", needs_oauth: false, field: "data" }),
        adjust_models: Some(models::modal),
        ..PLAIN
    },
    Provider {
        id: "gitlab",
        env: &["GITLAB_TOKEN"],
        key: Some(&[GITLAB_INSTANCE]),
        oauth: Some(Oauth {
            asks: &[GITLAB_INSTANCE],
            issuer: |kept| Ok(site(kept.text("enterpriseUrl").unwrap_or("gitlab.com"))),
            scopes: |_| "api".into(),
            flows: &[("browser", "GitLab, in a browser", Flow::Browser("/oauth/authorize"))],
            ..STANDARD
        }),
        ..PLAIN
    },
    Provider {
        id: "poe",
        env: &["POE_API_KEY"],
        oauth: Some(Oauth {
            issuer: |_| Ok("https://poe.com".into()),
            token_path: "https://api.poe.com/token",
            scopes: |_| "apikey:create".into(),
            flows: &[("browser", "Poe, in a browser", Flow::Browser("/oauth/authorize"))],
            renews: false,
            stored_as: |tokens| Credential::Oauth(OauthCredential { refresh: tokens.access.clone(), ..tokens }),
            ..STANDARD
        }),
        ..PLAIN
    },
    Provider { id: "cloudflare-workers-ai", env: &["CLOUDFLARE_API_KEY"], key: Some(&[CLOUDFLARE_ACCOUNT]), ..PLAIN },
    Provider {
        id: "cloudflare-ai-gateway",
        env: &["CLOUDFLARE_API_TOKEN"],
        key: Some(&[CLOUDFLARE_ACCOUNT, Ask::text("gatewayId", "AI Gateway id").unless_set("CLOUDFLARE_GATEWAY_ID")]),
        ..PLAIN
    },
    Provider {
        id: "azure",
        env: &["AZURE_API_KEY"],
        key: Some(&[AZURE_RESOURCE]),
        oauth: Some(Oauth {
            asks: &[AZURE_RESOURCE],
            flows: &[("entra", "Microsoft Entra ID, through the Azure CLI", Flow::AzureCli)],
            renews: false,
            ..STANDARD
        }),
        bearer: Some(Bearer::AzureCli),
        ..PLAIN
    },
    Provider {
        id: "digitalocean",
        env: &["DIGITALOCEAN_ACCESS_TOKEN"],
        oauth: Some(Oauth {
            issuer: |_| Ok("https://cloud.digitalocean.com".into()),
            token_path: "/v1/oauth/token",
            scopes: |_| "genai:read inference:query".into(),
            flows: &[("browser", "DigitalOcean, in a browser", Flow::Browser("/v1/oauth/authorize"))],
            renews: false,
            stored_as: |OauthCredential { access, expires, .. }| {
                let metadata =
                    [("oauth_access", access.clone()), ("oauth_expires", expires.to_string())].into_iter().collect();
                Credential::Key(KeyCredential { key: access, metadata })
            },
            ..STANDARD
        }),
        api: |_| Some("https://api.digitalocean.com".into()),
        listing: Some(Listing { path: "/v2/gen-ai/models/routers", needs_oauth: true, field: "model_routers" }),
        adjust_models: Some(models::routers),
        ..PLAIN
    },
    Provider {
        id: "snowflake-cortex",
        env: &["SNOWFLAKE_CORTEX_PAT"],
        key: Some(&[SNOWFLAKE_ACCOUNT]),
        oauth: Some(Oauth {
            asks: &[SNOWFLAKE_ACCOUNT, Ask::text("role", "Snowflake role (empty for your default)").optional()],
            issuer: snowflake_site,
            token_path: "/oauth/token-request",
            scopes: snowflake_scopes,
            flows: &[("browser", "Snowflake, in a browser", Flow::Browser("/oauth/authorize"))],
            ..STANDARD
        }),
        bearer: Some(Bearer::Access),
        prepare: requests::snowflake,
        ..PLAIN
    },
    Provider {
        id: "xai",
        env: &["XAI_API_KEY"],
        oauth: Some(Oauth {
            issuer: |_| Ok("https://auth.x.ai".into()),
            token_path: "/oauth2/token",
            scopes: |_| "openid profile email offline_access api:access".into(),
            flows: &[
                ("browser", "xAI subscription, in a browser", Flow::Browser("/oauth2/authorize")),
                ("device", "xAI subscription, with a device code", Flow::Device("/oauth2/device/code")),
            ],
            ..STANDARD
        }),
        bearer: Some(Bearer::Access),
        ..PLAIN
    },
    Provider {
        id: "cerebras",
        env: &["CEREBRAS_API_KEY"],
        drops_output_limit: Some(|_, output| !output["options"]["max_completion_tokens"].is_null()),
        ..PLAIN
    },
];

fn with_chatgpt_account(mut tokens: OauthCredential) -> Credential {
    let claims = claims(&tokens.access);
    let places = [
        &claims["chatgpt_account_id"],
        &claims["https://api.openai.com/auth"]["chatgpt_account_id"],
        &claims["organizations"][0]["id"],
    ];
    if let Some(account) = places.into_iter().find_map(|place| place.as_str()) {
        tokens.metadata.insert("accountId", account);
    }
    Credential::Oauth(tokens)
}

fn enterprise(kept: &Object) -> Option<&str> {
    kept.text("enterpriseUrl").map(host)
}

/// People give a site with or without its scheme.
fn host(address: &str) -> &str {
    address.split_once("://").map_or(address, |(_, rest)| rest).trim_end_matches('/')
}

fn site(address: &str) -> String {
    let scheme = if address.starts_with("http://") { "http" } else { "https" };
    format!("{scheme}://{}", host(address))
}

fn is_label(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn snowflake_site(kept: &Object) -> Result<String, String> {
    const DOMAIN: &str = ".snowflakecomputing.com";
    let account = host(kept.text("accountId").unwrap_or_default()).trim_end_matches(DOMAIN);
    if is_label(account) {
        Ok(format!("https://{account}{DOMAIN}"))
    } else {
        Err(format!("{account:?} is not an account identifier"))
    }
}

fn snowflake_scopes(kept: &Object) -> String {
    match kept.text("role") {
        None => "refresh_token".into(),
        Some(role) if is_label(role) => format!("refresh_token session:role:{role}"),
        Some(role) => format!("refresh_token session:role-encoded:{}", utf8_percent_encode(role, NON_ALPHANUMERIC)),
    }
}
