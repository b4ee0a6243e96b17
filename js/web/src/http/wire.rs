//! Requests and responses as the records of `ts/fetch/wire.ts`.
//!
//! As on the web, a header value is a string with one character for each byte.

use axum::body::Body;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri, Version};
use hyper::ext::ReasonPhrase;
use plugfold_sandbox::{Bytes, Text, Thrown};
use rquickjs::{Ctx, FromJs, IntoJs, Object, Result, Value, convert::List};

use super::body::Reader;
use crate::{
    net::Connection,
    opaque::{Opaque, record},
};

type Pair = List<(Text, Text)>;

/// A request that JavaScript makes.
pub(super) struct Request(pub(super) http::Request<Body>);

/// A response that JavaScript makes.
pub(super) struct Response(pub(super) http::Response<Body>);

/// A response for JavaScript to read.
pub(super) struct Arrived {
    pub(super) response: http::Response<Body>,
    pub(super) upgraded: Option<Opaque<Connection>>,
}

impl<'js> FromJs<'js> for Request {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let record = Object::from_js(ctx, value)?;
        let mut request = http::Request::new(body_of(&record)?);
        *request.method_mut() = valid(ctx, record.get::<_, Text>("method")?.parse())?;
        *request.uri_mut() = valid(ctx, uri(&record.get::<_, Text>("url")?))?;
        *request.headers_mut() = headers_of(&record)?;
        Ok(Self(request))
    }
}

impl<'js> FromJs<'js> for Response {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let record = Object::from_js(ctx, value)?;
        let mut response = http::Response::new(body_of(&record)?);
        *response.status_mut() = valid(ctx, StatusCode::from_u16(record.get("status")?))?;
        *response.headers_mut() = headers_of(&record)?;
        let reason: Text = record.get("statusText")?;
        if !reason.is_empty() {
            response.extensions_mut().insert(valid(ctx, ReasonPhrase::try_from(reason.0))?);
        }
        Ok(Self(response))
    }
}

impl<'js> IntoJs<'js> for Arrived {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        let (head, body) = self.response.into_parts();
        let reason = head.extensions.get::<ReasonPhrase>().map(|reason| latin1(reason.as_bytes()));
        record!(ctx,
            "status" => head.status.as_u16(),
            "statusText" => reason.as_deref().or(head.status.canonical_reason()).unwrap_or_default(),
            "version" => version(head.version),
            "headers" => pairs(&head.headers),
            "body" => Reader::new(body),
            "upgraded" => self.upgraded,
        )
    }
}

impl From<http::Response<Body>> for Arrived {
    fn from(response: http::Response<Body>) -> Self {
        Self { response, upgraded: None }
    }
}

/// A request for JavaScript to read.
pub(super) fn incoming<'js>(
    ctx: &Ctx<'js>,
    head: &http::request::Parts,
    body: impl IntoJs<'js>,
) -> Result<Object<'js>> {
    record!(ctx,
        "method" => head.method.as_str(),
        "url" => head.uri.to_string(),
        "version" => version(head.version),
        "headers" => pairs(&head.headers),
        "body" => body,
    )?
    .get()
}

/// URLs may hold a few characters that a request line may not.
fn uri(url: &str) -> std::result::Result<Uri, http::uri::InvalidUri> {
    const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS.add(b'"').add(b'<').add(b'>').add(b'`');
    url.parse().or_else(|_| percent_encoding::utf8_percent_encode(url, ESCAPED).to_string().parse())
}

fn body_of(record: &Object<'_>) -> Result<Body> {
    let body: Value = record.get("body")?;
    if body.type_of().is_void() {
        Ok(Body::empty())
    } else if body.as_object().is_some_and(Object::is_typed_array::<u8>) {
        Ok(body.get::<Bytes>()?.0.into())
    } else {
        Ok(body.get::<Opaque<Reader>>()?.take().unwrap_or_default())
    }
}

fn headers_of(record: &Object<'_>) -> Result<HeaderMap> {
    let (ctx, mut headers) = (record.ctx(), HeaderMap::new());
    for List((name, value)) in record.get::<_, Vec<Pair>>("headers")? {
        let bytes = valid(ctx, value.chars().map(u8::try_from).collect::<std::result::Result<Vec<_>, _>>())?;
        valid(
            ctx,
            headers.try_append(valid(ctx, name.parse::<HeaderName>())?, valid(ctx, HeaderValue::try_from(bytes))?),
        )?;
    }
    Ok(headers)
}

fn pairs(headers: &HeaderMap) -> Vec<List<(&str, String)>> {
    headers.iter().map(|(name, value)| List((name.as_str(), latin1(value.as_bytes())))).collect()
}

fn latin1(bytes: &[u8]) -> String {
    encoding_rs::mem::decode_latin1(bytes).into_owned()
}

fn version(version: Version) -> &'static str {
    if version == Version::HTTP_10 { "1.0" } else { "1.1" }
}

fn valid<T>(ctx: &Ctx<'_>, parsed: std::result::Result<T, impl std::fmt::Display>) -> Result<T> {
    parsed.map_err(|error| Thrown::type_error(error).throw(ctx))
}
