//! `plugfold serve` and `plugfold mcp`.

use std::process::ExitCode;

use plugfold::http::{Server, USER};
use serde_json::json;
use tokio::fs::File;

use super::{Outcome, Session, process, session::Report};

const PASSWORD: &str = "OPENCODE_SERVER_PASSWORD";

#[derive(clap::Args)]
#[command(after_help = "\
Requests need basic auth: the user is opencode, and the password is OPENCODE_SERVER_PASSWORD or else one that is printed.

Example:
  OPENCODE_SERVER_PASSWORD=mine plugfold serve &
  curl -u opencode:mine localhost:4096/api/agent")]
pub(super) struct Args {
    /// The port; 0 takes any free one
    #[arg(long, default_value_t = 4096)]
    port: u16,
}

pub(super) async fn http(Args { port }: Args, cli: &Session) -> Outcome {
    let chosen = cli.env.get(PASSWORD).filter(|password| !password.is_empty());
    let server = Server::bind(port, chosen.clone()).await;
    let server =
        server.map_err(|error| format!("cannot listen on port {port}: {error}; choose another with --port"))?;
    let runtime = cli.load(cli.builder().watch(true), Report::All).await?;

    // A made-up password is of no use masked, so these lines go out as they are.
    let (url, password) = (server.url(), chosen.is_none().then(|| server.password()));
    cli.out.styled(&match password {
        _ if cli.json => json!({ "url": url, "user": USER, "password": password }).to_string(),
        Some(password) => format!("plugfold is listening on {url}\nLog in as {USER} with the password {password}"),
        None => format!("plugfold is listening on {url}"),
    })?;
    server.serve(runtime).await?;
    Ok(ExitCode::SUCCESS)
}

pub(super) async fn mcp(cli: &Session) -> Outcome {
    let (input, output) = (File::from_std(process::take_stdin()?), File::from_std(cli.stdout.try_clone()?));
    plugfold::mcp::serve(cli.load(cli.builder().watch(true), Report::All).await?, input, output).await?;
    Ok(ExitCode::SUCCESS)
}
