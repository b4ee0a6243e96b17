//! Between entries of `auth.json` and credentials.

use plugfold_core::domains::{Credential, KeyCredential, OauthCredential};
use serde_json::{Map, Value, json};

/// The fields of an OAuth entry that are not metadata.
const OAUTH: [&str; 5] = ["type", "refresh", "access", "expires", "methodID"];

/// The fields that OpenCode defines.
const KNOWN: [&str; 9] =
    ["type", "refresh", "access", "expires", "accountId", "enterpriseUrl", "key", "metadata", "token"];

/// The credential in an entry, unless the entry is invalid.
pub(super) fn decode(entry: &Value) -> Option<Credential> {
    let text = |key: &str| entry[key].as_str().map(str::to_owned);
    Some(match entry["type"].as_str()? {
        "api" => {
            let metadata = entry["metadata"].as_object().cloned().unwrap_or_default().into();
            Credential::Key(KeyCredential { key: text("key")?, metadata })
        }
        // Here `key` names the variable that the token stands for.
        "wellknown" => Credential::Key(KeyCredential { key: text("token")?, ..KeyCredential::default() }),
        "oauth" => Credential::Oauth(OauthCredential {
            method_id: text("methodID").unwrap_or_default(),
            refresh: text("refresh")?,
            access: text("access")?,
            expires: entry["expires"].as_f64()? as u64,
            metadata: entry
                .as_object()?
                .clone()
                .into_iter()
                .filter(|(key, _)| !OAUTH.contains(&key.as_str()))
                .collect(),
        }),
        _ => return None,
    })
}

pub(super) fn encode(credential: &Credential) -> Value {
    match credential {
        Credential::Key(KeyCredential { key, metadata }) if metadata.is_empty() => json!({"type": "api", "key": key}),
        Credential::Key(KeyCredential { key, metadata }) => {
            // OpenCode skips an entry whose metadata holds anything but strings.
            let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned).into();
            let metadata: Map<_, _> = metadata.iter().map(|(name, value)| (name.clone(), as_text(value))).collect();
            json!({"type": "api", "key": key, "metadata": metadata})
        }
        Credential::Oauth(tokens) => {
            let mut entry =
                json!({"type": "oauth", "refresh": tokens.refresh, "access": tokens.access, "expires": tokens.expires});
            if !tokens.method_id.is_empty() {
                entry["methodID"] = tokens.method_id.clone().into();
            }
            for (key, value) in
                tokens.metadata.iter().filter(|(key, value)| !OAUTH.contains(&key.as_str()) && !value.is_null())
            {
                entry[key] = value.clone();
            }
            entry
        }
    }
}

/// `new` with the fields of `old` that its writer cannot have known about, if both are of one type.
pub(super) fn keeping_unknown(mut new: Value, old: Option<&Value>) -> Value {
    let old = old.filter(|old| old["type"] == new["type"]).and_then(Value::as_object);
    if let (Some(old), Some(fields)) = (old, new.as_object_mut()) {
        for (key, value) in old.iter().filter(|(key, _)| !KNOWN.contains(&key.as_str())) {
            fields.entry(key).or_insert_with(|| value.clone());
        }
    }
    new
}
