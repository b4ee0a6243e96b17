//! Text: Buffer's encodings, searching bytes, terminal widths, and the formats that `Bun` parses.

use base64::{
    Engine, alphabet,
    engine::{
        GeneralPurpose,
        general_purpose::{NO_PAD, STANDARD, URL_SAFE_NO_PAD},
    },
};
use memchr::memmem;
use nodejs_semver::{Range, Version};
use plugfold_sandbox::{Bytes, Ops, Serde, Text, Thrown};
use rquickjs::{Ctx, FromJs, Result, Value};
use unicode_width::UnicodeWidthStr;

pub(crate) fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
    ops.pure("encode", |text: Text, encoding: String| Bytes(encode(text.0, &encoding)))?;
    ops.pure("decode", |bytes: Bytes, encoding: String| decode(bytes.0, &encoding))?;
    ops.pure("compare", |left: Bytes, right: Bytes| left.0.cmp(&right.0) as i32)?;
    ops.pure("find", |haystack: Value<'js>, needle: Bytes, last: bool| {
        let find = if last { memmem::rfind } else { memmem::find };
        // SAFETY: searching runs no JavaScript.
        unsafe { Bytes::borrow(&haystack, |haystack| find(haystack, &needle).map_or(-1.0, |at| at as f64)) }
    })?;
    ops.pure("isProxy", |value: Value<'js>| value.is_proxy())?;
    ops.pure("stripAnsi", |text: Text| anstream::adapter::strip_str(&text).to_string())?;
    ops.pure("width", |text: Text| anstream::adapter::strip_str(&text).map(str::width).sum::<usize>())
}

pub(crate) fn formats(ops: &mut Ops<'_>) -> Result<()> {
    fn parsed(
        ctx: &Ctx<'_>,
        result: std::result::Result<serde_json::Value, impl ToString>,
    ) -> Result<Serde<serde_json::Value>> {
        result.map(Serde).map_err(|error| Thrown::new(error.to_string()).class("SyntaxError").throw(ctx))
    }
    ops.pure("yaml", |ctx: Ctx<'_>, text: Text| {
        let options = serde_saphyr::options! { strict_booleans: true };
        parsed(&ctx, serde_saphyr::from_str_with_options(&text, options))
    })?;
    ops.pure("jsonc", |ctx: Ctx<'_>, text: Text| {
        parsed(&ctx, jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &Default::default()))
    })?;
    ops.pure("toml", |ctx: Ctx<'_>, text: Text| parsed(&ctx, toml::from_str(&text)))?;
    ops.pure("mediaType", |path: Text| {
        mime_guess::from_path(&*path).first_raw().unwrap_or("application/octet-stream")
    })?;
    ops.pure("punycode", |ctx: Ctx<'_>, text: Text, decode: bool| {
        let convert = if decode { idna::punycode::decode_to_string } else { idna::punycode::encode_str };
        convert(&text).ok_or_else(|| Thrown::range_error("Invalid input").throw(&ctx))
    })?;
    ops.pure("satisfies", |version: Text, range: Text| {
        matches!((Version::parse(&*version), Range::parse(&*range)), (Ok(version), Ok(range)) if range.satisfies(&version))
    })?;
    ops.pure("order", |ctx: Ctx<'_>, left: Text, right: Text| {
        let parse =
            |text: &str| Version::parse(text).map_err(|_| Thrown::new(format!("Invalid SemVer: {text}")).throw(&ctx));
        Result::Ok(parse(&left)?.cmp(&parse(&right)?) as i32)
    })
}

/// Bytes, or a string as UTF-8.
pub(crate) struct Content(pub(crate) Vec<u8>);

impl<'js> FromJs<'js> for Content {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        Ok(Self(if value.is_string() { Text::from_js(ctx, value)?.0.into() } else { Bytes::from_js(ctx, value)?.0 }))
    }
}

/// Like Node, this takes what it can from bad input.
fn encode(text: String, encoding: &str) -> Vec<u8> {
    match encoding {
        "hex" => {
            let digits = text.bytes().take_while(u8::is_ascii_hexdigit).count();
            hex::decode(&text[..digits - digits % 2]).unwrap_or_default()
        }
        "base64" | "base64url" => from_base64(&text),
        "latin1" | "ascii" => text.encode_utf16().map(|unit| unit as u8).collect(),
        _ => text.into_bytes(),
    }
}

fn from_base64(text: &str) -> Vec<u8> {
    const LENIENT: GeneralPurpose =
        GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
    let digit = |byte: u8| match byte {
        b'-' | b'+' => Some(b'+'),
        b'_' | b'/' => Some(b'/'),
        _ => byte.is_ascii_alphanumeric().then_some(byte),
    };
    let mut digits: Vec<u8> = text.bytes().take_while(|&byte| byte != b'=').filter_map(digit).collect();
    // One digit is less than a byte.
    digits.truncate(digits.len() - usize::from(digits.len() % 4 == 1));
    LENIENT.decode(digits).unwrap_or_default()
}

pub(crate) fn decode(bytes: Vec<u8>, encoding: &str) -> String {
    match encoding {
        "hex" => hex::encode(bytes),
        "base64" => STANDARD.encode(bytes),
        "base64url" => URL_SAFE_NO_PAD.encode(bytes),
        "latin1" => bytes.into_iter().map(char::from).collect(),
        "ascii" => bytes.into_iter().map(|byte| char::from(byte & 0x7f)).collect(),
        _ => String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()),
    }
}
