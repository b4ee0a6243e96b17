//! The web and network APIs of plugfold's sandboxes: URLs, streams, `fetch`, sockets, HTTP,
//! cryptography, compression, WebAssembly and `Intl`.
//!
//! [`LAYER`] supplies them all. [`fetch_function`], [`route_origin`] and [`call_fetch`] connect
//! `fetch` to Rust without a socket.

mod crypto;
mod http;
mod intl;
mod navigator;
mod net;
mod opaque;
mod text;
mod url;
mod wasm;
mod websocket;
mod zlib;

pub use axum::body::Body;
pub use http::bridge::{Handler, call_fetch, fetch_function, route_origin};
use plugfold_sandbox::Layer;

#[derive(rust_embed::Embed)]
#[folder = "ts"]
struct Files;

/// The layer. Its `node:` modules also need the Node layer, for `Buffer`, events and streams.
pub const LAYER: Layer = Layer {
    name: "web",
    files: Files::get,
    modules: MODULES,
    globals: GLOBALS,
    natives: &[
        ("body", http::body::ops),
        ("checksum", crypto::checksum::ops),
        ("crypto", crypto::ops),
        ("fetch", http::fetch::ops),
        ("http", http::ops),
        ("intl", intl::ops),
        ("keys", crypto::keys::ops),
        ("multipart", http::multipart::ops),
        ("navigator", navigator::ops),
        ("net", net::ops),
        ("random", crypto::random_ops),
        ("encoding", text::ops),
        ("tls", net::tls::ops),
        ("url", url::ops),
        ("wasm", wasm::ops),
        ("websocket", websocket::ops),
        ("zlib", zlib::ops),
    ],
};

const MODULES: &[(&str, &str)] = &[
    ("node:crypto", "crypto/node.ts"),
    ("node:dgram", "net/dgram.ts"),
    ("node:dns", "net/dns.ts"),
    ("node:dns/promises", "net/dns-promises.ts"),
    ("node:http", "http/http.ts"),
    ("node:http2", "http/http2.ts"),
    ("node:https", "http/https.ts"),
    ("node:net", "net/node.ts"),
    ("node:querystring", "url/querystring.ts"),
    ("node:stream/web", "streams/node.ts"),
    ("node:tls", "net/tls.ts"),
    ("node:url", "url/node.ts"),
    ("node:zlib", "zlib/node.ts"),
    ("plugfold:bun-web", "bun/index.ts"),
    ("plugfold:fetch", "fetch/bridge.ts"),
];

/// Lists globals by file. Each is the export of the same name, or of its last part.
macro_rules! globals {
    ($($file:literal: $($($owner:literal)? $name:ident)+;)+) => {
        &[$($((concat!($($owner, ".prototype.",)? stringify!($name)), $file, stringify!($name)),)+)+]
    };
}

const GLOBALS: &[(&str, &str, &str)] = globals! {
    "abort.ts": AbortController AbortSignal;
    "clone.ts": structuredClone;
    "crypto/keys.ts": CryptoKey;
    "crypto/subtle.ts": SubtleCrypto;
    "crypto/web.ts": Crypto crypto;
    "events.ts": CloseEvent CustomEvent ErrorEvent Event EventTarget MessageEvent;
    "fetch/blob.ts": Blob File;
    "fetch/fetch.ts": fetch;
    "fetch/form-data.ts": FormData;
    "fetch/headers.ts": Headers;
    "fetch/messages.ts": Request Response;
    "intl/collator.ts": "String" localeCompare;
    "intl/dates.ts": "Date" toLocaleDateString "Date" toLocaleString "Date" toLocaleTimeString;
    "intl/index.ts": Intl;
    "intl/numbers.ts": "BigInt" toLocaleString "Number" toLocaleString;
    "messaging.ts": BroadcastChannel MessageChannel MessagePort;
    "navigator.ts": navigator;
    "streams/queue.ts": ByteLengthQueuingStrategy CountQueuingStrategy;
    "streams/readable.ts": ReadableStream ReadableStreamBYOBReader ReadableStreamDefaultReader;
    "streams/source.ts": ReadableByteStreamController ReadableStreamBYOBRequest ReadableStreamDefaultController;
    "streams/transform.ts": CompressionStream DecompressionStream TextDecoderStream TextEncoderStream;
    "streams/transform.ts": TransformStream TransformStreamDefaultController;
    "streams/writable.ts": WritableStream WritableStreamDefaultController WritableStreamDefaultWriter;
    "text.ts": TextDecoder TextEncoder;
    "url/url.ts": URL URLSearchParams;
    "wasm.ts": WebAssembly;
    "websocket/client.ts": WebSocket;
};
