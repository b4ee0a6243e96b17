//! Text encodings.

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use parking_lot::Mutex;
use plugfold_sandbox::{Bytes, Ops, Text};
use rquickjs::{Result, convert::List};

use crate::opaque::Opaque;

/// `None` once it has seen the end of its input.
type Decoding = Mutex<Option<Decoder>>;

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.pure("encode", |text: Text| Bytes(text.0.into_bytes()))?;
    ops.pure("encodeWithin", |text: Text, room: usize| {
        let fitting = &text[..text.floor_char_boundary(room)];
        List((Bytes(fitting.into()), fitting.encode_utf16().count()))
    })?;
    ops.pure("utf8", |bytes: Bytes| UTF_8.decode_with_bom_removal(&bytes).0.into_owned())?;
    ops.pure("encodingName", |label: Text| encoding(&label).map(|encoding| encoding.name().to_lowercase()))?;
    ops.pure("decoder", |label: Text, keep_bom: bool| {
        let new =
            if keep_bom { Encoding::new_decoder_without_bom_handling } else { Encoding::new_decoder_with_bom_removal };
        Opaque::<Decoding>::new(Mutex::new(encoding(&label).map(new)))
    })?;
    ops.pure("decode", decode)
}

fn encoding(label: &str) -> Option<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
}

/// Gives `None` for malformed input if `fatal` is set.
fn decode(decoding: Opaque<Decoding>, bytes: Bytes, last: bool, fatal: bool) -> Option<String> {
    let mut slot = decoding.lock();
    let mut decoder = slot.take()?;
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len())?);
    let valid = if fatal {
        decoder.decode_to_string_without_replacement(&bytes, &mut text, last).0 == DecoderResult::InputEmpty
    } else {
        _ = decoder.decode_to_string(&bytes, &mut text, last);
        true
    };
    *slot = (!last).then_some(decoder);
    valid.then_some(text)
}
