//! Real packages on the web and network APIs.

use serde_json::json;

use crate::support::Project;

const SCRAPER: &str = r#"
import { createServer } from "node:http"
import { gzipSync } from "node:zlib"
import * as cheerio from "cheerio"
import fetch from "node-fetch"

const page = "<h1>Café</h1><a href='/one'>1</a><a href='/two'>2</a>"

export default {
  description: "Scrapes a page that it serves itself",
  args: {},
  async execute() {
    const server = createServer((request, response) => {
      if (request.url === "/old") response.writeHead(301, { location: "/new" }).end()
      else response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(page))
    })
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve))
    const response = await fetch(`http://127.0.0.1:${server.address().port}/old`)
    const $ = cheerio.load(await response.text())
    server.close()
    return [new URL(response.url).pathname, $("h1").text(), ...$("a").map((_, a) => $(a).attr("href"))].join(" ")
  },
}"#;

#[test]
fn a_tool_scrapes_a_page_with_the_packages_that_it_declares() {
    let manifest = json!({"dependencies": {"cheerio": "1.2.0", "node-fetch": "3.3.2"}}).to_string();
    let project = Project::with(&[(".opencode/package.json", &manifest), (".opencode/tools/scrape.ts", SCRAPER)]);
    project.run(&["install"]).ok();
    let result = project.run(&["tool", "run", "scrape", "--args", "{}", "--json"]).json();
    assert_eq!(result["output"], "/new Café /one /two");
}
