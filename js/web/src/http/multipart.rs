//! Reading `multipart/form-data`.

use std::convert::Infallible;

use futures_util::{FutureExt, stream};
use plugfold_sandbox::{Bytes, Ops, Text, Thrown};
use rquickjs::{Ctx, IntoJs, Result, Value};

use crate::opaque::{Fallible, record};

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.pure("parse", |body: Bytes, content_type: Text| {
        // All of the input is at hand, so the parser never waits.
        let parts = parse(body.0, &content_type).now_or_never().unwrap_or(Err(multer::Error::IncompleteStream));
        Fallible(parts.map_err(|error| Thrown::type_error(format!("Failed to parse body as FormData: {error}"))))
    })
}

struct Part {
    name: Option<String>,
    filename: Option<String>,
    media_type: Option<String>,
    data: Bytes,
}

async fn parse(body: Vec<u8>, content_type: &str) -> multer::Result<Vec<Part>> {
    let mut form =
        multer::Multipart::new(stream::iter([Ok::<_, Infallible>(body)]), multer::parse_boundary(content_type)?);
    let mut parts = Vec::new();
    while let Some(field) = form.next_field().await? {
        parts.push(Part {
            name: field.name().map(Into::into),
            filename: field.file_name().map(Into::into),
            media_type: field.content_type().map(ToString::to_string),
            data: field.bytes().await?.into(),
        });
    }
    Ok(parts)
}

impl<'js> IntoJs<'js> for Part {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        record!(ctx, "name" => self.name, "filename" => self.filename, "type" => self.media_type, "data" => self.data)
    }
}
