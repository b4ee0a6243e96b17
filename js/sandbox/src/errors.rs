//! Stack traces that point at the user's source, and exceptions as [`Problem`]s.

use std::path::Path;

use plugfold_core::{Location, Problem};
use rquickjs::{
    Ctx, Error, Exception, FromJs, IntoJs, Object, Result, Symbol, Value, function::This, object::Property,
};

use crate::{Serde, Text, Thrown, realm::realm};

/// The key under which an error made from a [`Problem`] carries it.
const CARRIED: &str = "plugfold.problem";

/// Describes a failed call into JavaScript, taking the pending exception if there is one.
pub fn problem(ctx: &Ctx<'_>, error: Error) -> Problem {
    match error {
        Error::Exception => describe(&ctx.catch()),
        other => Problem::error("exception", other),
    }
}

/// Where a function is written, unless it is native or a layer's.
pub fn function_location(function: &Value<'_>) -> Option<Location> {
    let (ctx, function) = (function.ctx(), function.as_object()?);
    let Text(file) = member(function, "fileName")?;
    let position = (member(function, "lineNumber")?, member(function, "columnNumber")?);
    let (line, column) = realm(ctx).modules.source_position(&file, position);
    file.starts_with('/').then(|| Location { file: file.into(), line: Some(line), column: Some(column) })
}

/// The innermost place in the user's own files that the running code was called from.
pub fn location_here(ctx: &Ctx<'_>) -> Option<Location> {
    thrown_at(Exception::from_message(ctx.clone(), "").ok()?.as_value())
}

/// Where the engine saw an error being made. This runs none of the plugin's code.
pub(crate) fn thrown_at(thrown: &Value<'_>) -> Option<Location> {
    location_in(&frames(thrown.as_object()?).ok()??)
}

/// The value that a failed call threw.
pub(crate) fn caught<'js>(ctx: &Ctx<'js>, error: Error) -> Value<'js> {
    match error {
        Error::Exception => ctx.catch(),
        other => Thrown::type_error(other).into_js(ctx).unwrap_or_else(|_| ctx.catch()),
    }
}

pub(crate) fn describe(thrown: &Value<'_>) -> Problem {
    let ctx = thrown.ctx();
    let text = || attempt(ctx, thrown.get::<Text>()).map_or_else(|| thrown.type_name().to_owned(), |text| text.0);
    let Some(object) = thrown.as_object() else { return Problem::error("exception", text()) };
    let carried = Symbol::new_global(ctx.clone(), CARRIED).and_then(|key| object.get::<_, Option<Serde<Problem>>>(key));
    if let Some(Serde(problem)) = attempt(ctx, carried).flatten() {
        return problem;
    }
    let message = member::<Text>(object, "message").map(|text| text.0).filter(|message| !message.is_empty());
    let json = || attempt(ctx, crate::from_js(thrown)).filter(|_| !thrown.is_error()).map(|json| json.to_string());
    let location = member::<Text>(object, "stack").and_then(|stack| location_in(&stack));
    Problem::error("exception", message.or_else(json).unwrap_or_else(text)).at(location)
}

/// Throws an error that becomes `problem` again if it reaches Rust.
pub(crate) fn throw(ctx: &Ctx<'_>, thrown: Thrown, problem: Problem) -> Error {
    let made = thrown.into_js(ctx).and_then(|error| {
        let key = Symbol::new_global(ctx.clone(), CARRIED)?;
        error.get::<Object>()?.prop(key, Property::from(Serde(problem.at(location_here(ctx)))))?;
        Ok(error)
    });
    made.map_or_else(|error| error, |error| ctx.throw(error))
}

/// `error.stack` as V8 gives it: the message, then the frames at their source positions.
pub(crate) fn stack<'js>(This(error): This<Value<'js>>) -> Result<Value<'js>> {
    let ctx = error.ctx();
    let raw: Value = realm(ctx).originals.get_stack.call((This(error.clone()),))?;
    match error.as_object() {
        Some(error) => complete(error, raw),
        None => Ok(raw),
    }
}

/// `Error.captureStackTrace`, with the same changes.
pub(crate) fn capture<'js>(target: Object<'js>, above: Value<'js>) -> Result<()> {
    realm(target.ctx()).originals.capture_stack.call::<_, ()>((target.clone(), above))?;
    let stack = complete(&target, target.get("stack")?)?;
    target.prop("stack", Property::from(stack).writable().configurable())
}

/// Leaves alone what `Error.prepareStackTrace` made.
fn complete<'js>(error: &Object<'js>, raw: Value<'js>) -> Result<Value<'js>> {
    let frames = if raw.is_string() { raw.get::<Text>()?.0 } else { return Ok(raw) };
    if !frames.is_empty() && !frames.starts_with("    at ") {
        return Ok(raw);
    }
    let name = member::<Text>(error, "name").map_or_else(|| "Error".to_owned(), |name| name.0);
    let message = member::<Text>(error, "message").unwrap_or_default().0;
    let separator = if name.is_empty() || message.is_empty() { "" } else { ": " };
    format!("{name}{separator}{message}{}", at_source(error.ctx(), &frames)).into_js(error.ctx())
}

fn frames(error: &Object<'_>) -> Result<Option<String>> {
    let raw: Value = realm(error.ctx()).originals.get_stack.call((This(error.clone()),))?;
    raw.is_string().then(|| Ok(at_source(error.ctx(), &raw.get::<Text>()?))).transpose()
}

/// Each frame after a line break, with its position in the file that the user wrote.
fn at_source(ctx: &Ctx<'_>, frames: &str) -> String {
    let realm = realm(ctx);
    let moved = |frame: &str| {
        let (before, file, position) = parse_frame(frame)?;
        let (line, column) = realm.modules.source_position(file, position);
        Some(format!("\n{before}{file}:{line}:{column}{}", if frame.ends_with(')') { ")" } else { "" }))
    };
    frames.lines().map(|frame| moved(frame).unwrap_or_else(|| format!("\n{frame}"))).collect()
}

/// Splits `    at name (file:1:2)` or `    at file:1:2`.
pub(crate) fn parse_frame(frame: &str) -> Option<(&str, &str, (u32, u32))> {
    frame.strip_prefix("    at ")?;
    let (start, frame) = match frame.strip_suffix(')') {
        Some(frame) => (frame.find(" (")? + 2, frame),
        None => ("    at ".len(), frame),
    };
    let mut parts = frame[start..].rsplitn(3, ':');
    let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some((&frame[..start], parts.next()?, (line, column)))
}

/// The first frame outside `node_modules`, else the first in any file.
fn location_in(stack: &str) -> Option<Location> {
    let frames = stack.lines().filter_map(parse_frame).filter(|(_, file, _)| file.starts_with('/'));
    let (_, file, (line, column)) = frames.min_by_key(|(_, file, _)| crate::modules::in_package(Path::new(file)))?;
    Some(Location { file: file.into(), line: Some(line), column: Some(column) })
}

/// A property of a value that may have throwing getters.
fn member<'js, T: FromJs<'js>>(object: &Object<'js>, name: &str) -> Option<T> {
    attempt(object.ctx(), object.get::<_, Option<T>>(name)).flatten()
}

fn attempt<T>(ctx: &Ctx<'_>, result: Result<T>) -> Option<T> {
    result.inspect_err(|_| drop(ctx.catch())).ok()
}
