// The checks on header names and values of node:http.
import shared = require("../shared");

const TOKEN = /^[!#$%&'*+\-.^_`|~\w]+$/;

function validateHeaderName(name: unknown, label = "Header name"): void {
  if (typeof name !== "string" || !TOKEN.test(name))
    throw shared.coded(TypeError, "ERR_INVALID_HTTP_TOKEN", `${label} must be a valid HTTP token ["${name}"]`);
}

function validateHeaderValue(name: string, value: unknown): void {
  if (value === undefined)
    throw shared.coded(TypeError, "ERR_HTTP_INVALID_HEADER_VALUE", `Invalid value "undefined" for header "${name}"`);
  if (/[^\t -~\x80-\xff]/.test(`${value}`))
    throw shared.coded(TypeError, "ERR_INVALID_CHAR", `Invalid character in header content ["${name}"]`);
}

export = { validateHeaderName, validateHeaderValue };
