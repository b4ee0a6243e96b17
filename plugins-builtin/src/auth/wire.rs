//! Sending a provider's requests, and asking a cloud's own command for a token.

use std::{process::Stdio, time::Duration};

use futures_util::{StreamExt, TryStreamExt};
use plugfold_core::{
    BoxError, Env,
    domains::{FetchRequest, FetchResponse},
};
use plugfold_io::http;
use reqwest::{
    Client, RequestBuilder,
    header::{HeaderName, HeaderValue},
};

/// A model can think for minutes before its first byte.
const SILENCE_LIMIT: Duration = Duration::from_secs(900);
const COMMAND_LIMIT: Duration = Duration::from_secs(60);

pub(super) fn client(env: &Env) -> Result<Client, http::Error> {
    Ok(http::builder(env)?.read_timeout(SILENCE_LIMIT).build()?)
}

pub(super) async fn send(client: &Client, request: FetchRequest) -> Result<FetchResponse, BoxError> {
    let builder = client.request(request.method.parse()?, &request.url);
    let headers = request.headers.into_iter().filter(|(name, _)| !name.eq_ignore_ascii_case("content-length"));
    let builder = headers.fold(builder, |builder, (name, value)| builder.header(name, value));
    let answer =
        request.body.into_iter().fold(builder, RequestBuilder::body).send().await.map_err(http::Error::from)?;
    let text = |(name, value): (&HeaderName, &HeaderValue)| {
        (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
    };
    Ok(FetchResponse {
        status: answer.status().as_u16(),
        headers: answer.headers().iter().map(text).collect(),
        body: answer.bytes_stream().map_ok(Vec::from).map_err(|error| http::Error::from(error).into()).boxed(),
    })
}

pub(super) fn has(request: &FetchRequest, name: &str) -> bool {
    request.headers.iter().any(|(other, _)| other.eq_ignore_ascii_case(name))
}

pub(super) fn set(request: &mut FetchRequest, name: &str, value: String) {
    request.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
    request.headers.push((name.to_owned(), value));
}

pub(super) fn default(request: &mut FetchRequest, name: &str, value: String) {
    if !has(request, name) {
        set(request, name, value);
    }
}

/// What a program prints, if it succeeds.
pub(super) async fn token_command(env: &Env, program: &str, args: &[&str]) -> Result<String, BoxError> {
    let mut command = tokio::process::Command::new(program);
    let run = command.args(args).stdin(Stdio::null()).kill_on_drop(true).env_clear().envs(env.vars().iter()).output();
    let output = tokio::time::timeout(COMMAND_LIMIT, run).await.map_err(|_| format!("{program} took over a minute"))?;
    let output = output.map_err(|error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        return Err(format!("{program} gave no token: {}", String::from_utf8_lossy(&output.stderr).trim()).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
