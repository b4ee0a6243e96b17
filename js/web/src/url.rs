//! URLs and query strings.

use plugfold_sandbox::{Bytes, Ops, Text};
use rquickjs::{Ctx, IntoJs, Result, Value, convert::List};
use url::{Url, form_urlencoded, quirks};

use crate::opaque::record;

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.pure("parse", parse)?;
    ops.pure("set", set)?;
    ops.pure("parseQuery", |query: Text| {
        Vec::from_iter(form_urlencoded::parse(query.as_bytes()).into_owned().map(List))
    })?;
    ops.pure("formatQuery", |pairs: Vec<List<(String, String)>>| {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs.iter().map(|pair| &pair.0)).finish()
    })?;
    ops.pure("percentDecode", |text: Text| Bytes(percent_encoding::percent_decode_str(&text).collect()))?;
    ops.pure("domainToASCII", |domain: Text| quirks::domain_to_ascii(&domain))?;
    ops.pure("domainToUnicode", |domain: Text| quirks::domain_to_unicode(&domain))
}

/// A URL as the record of all its getters.
struct Parts(Url);

fn parse(input: Text, base: Option<Text>) -> Option<Parts> {
    let base = base.map(|base| Url::parse(&base)).transpose().ok()?;
    Url::options().base_url(base.as_ref()).parse(&input).ok().map(Parts)
}

/// The standard's setters ignore a value that does not fit.
fn set(href: Text, part: Text, value: Text) -> Option<Parts> {
    let mut url = Url::parse(&href).ok()?;
    match &*part {
        "protocol" => _ = quirks::set_protocol(&mut url, &value),
        "username" => _ = quirks::set_username(&mut url, &value),
        "password" => _ = quirks::set_password(&mut url, &value),
        "host" => _ = quirks::set_host(&mut url, &value),
        "hostname" => _ = quirks::set_hostname(&mut url, &value),
        "port" => _ = quirks::set_port(&mut url, &value),
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        "hash" => quirks::set_hash(&mut url, &value),
        _ => {}
    }
    Some(Parts(url))
}

impl<'js> IntoJs<'js> for Parts {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        let url = &self.0;
        record!(ctx,
            "href" => quirks::href(url),
            "origin" => quirks::origin(url),
            "protocol" => quirks::protocol(url),
            "username" => quirks::username(url),
            "password" => quirks::password(url),
            "host" => quirks::host(url),
            "hostname" => quirks::hostname(url),
            "port" => quirks::port(url),
            "pathname" => quirks::pathname(url),
            "search" => quirks::search(url),
            "hash" => quirks::hash(url),
        )
    }
}
