//! SQLite, under both `bun:sqlite` and `node:sqlite`.
//!
//! A script's statement is only its text. The connection's cache holds the compiled form, so a
//! statement that is never finalised holds nothing.

use std::{
    ffi::{c_int, c_void},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use plugfold_sandbox::{Bytes, Ops, Serde, Text, Thrown, interrupted, state};
use rquickjs::{Array, BigInt, Ctx, FromJs, IntoJs, Object, Result, Value};
use rusqlite::{
    Batch, Connection, OpenFlags, Statement,
    fallible_iterator::FallibleIterator,
    ffi,
    types::{Value as Cell, ValueRef},
};
use serde_json::json;

use crate::{process::locate, system::Resources};

type Databases = Resources<Arc<Mutex<Connection>>>;

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.sync("open", open)?;
    ops.sync("close", |ctx: Ctx<'_>, id: u32| drop(state::<Databases>(&ctx).remove(id)))?;
    ops.sync("inTransaction", |ctx: Ctx<'_>, id: u32| with(&ctx, id, |database| Ok(!database.is_autocommit())))?;
    ops.sync("describe", describe)?;
    ops.sync("query", query)?;
    ops.sync("script", script)
}

enum Fault {
    Sql(rusqlite::Error),
    Js(rquickjs::Error),
}

type Outcome<T> = std::result::Result<T, Fault>;

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sql(error)
    }
}

impl From<rquickjs::Error> for Fault {
    fn from(error: rquickjs::Error) -> Self {
        Self::Js(error)
    }
}

impl Fault {
    /// SQLite's own errors carry their extended result code as `errcode`.
    fn throw(self, ctx: &Ctx<'_>) -> rquickjs::Error {
        use rusqlite::Error::{SqlInputError, SqliteFailure};
        let (code, message) = match self {
            Self::Js(error) => return error,
            Self::Sql(SqliteFailure(error, Some(msg)) | SqlInputError { error, msg, .. }) => (error.extended_code, msg),
            Self::Sql(SqliteFailure(error, None)) => (error.extended_code, error.to_string()),
            Self::Sql(other) => return Thrown::new(other).throw(ctx),
        };
        Thrown::new(message).with("errcode", code.get()).throw(ctx)
    }
}

fn open(ctx: Ctx<'_>, name: Text, flags: i32) -> Result<u32> {
    const CACHED_STATEMENTS: usize = 128;
    /// 512 MiB. These pages are outside the heap that the sandbox meters.
    const PAGES_IN_MEMORY: u32 = 1 << 17;
    let special = *name == *":memory:" || name.starts_with("file:");
    let path = if special { name.0.into() } else { locate(&ctx, &name) };
    let opened = Connection::open_with_flags(path, OpenFlags::from_bits_truncate(flags) | OpenFlags::SQLITE_OPEN_URI);
    let ready = opened.and_then(|database| {
        database.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        if database.path() == Some("") {
            database.pragma_update(None, "max_page_count", PAGES_IN_MEMORY)?;
        }
        database.busy_timeout(Duration::ZERO).map(|()| database)
    });
    Ok(state::<Databases>(&ctx).add(Arc::new(Mutex::new(ready.map_err(|error| Fault::from(error).throw(&ctx))?))))
}

/// Runs `work` so that the script's deadline can stop a long query.
fn with<T>(ctx: &Ctx<'_>, id: u32, work: impl FnOnce(&Connection) -> Outcome<T>) -> Result<T> {
    const STEPS_PER_CHECK: c_int = 10_000;
    unsafe extern "C" fn overdue(ctx: *mut c_void) -> c_int {
        // SAFETY: `with` passes its context, and removes this handler before it returns.
        interrupted(unsafe { &*ctx.cast::<Ctx<'_>>() }).into()
    }
    let unusable = || Thrown::range_error("Cannot use a closed database").throw(ctx);
    let shared = state::<Databases>(ctx).get(id).map_err(|_| unusable())?;
    let database = shared.try_lock().ok_or_else(unusable)?;
    let context = std::ptr::from_ref(ctx).cast_mut().cast();
    // SAFETY: the connection is locked, and `ctx` outlives the handler.
    unsafe { ffi::sqlite3_progress_handler(database.handle(), STEPS_PER_CHECK, Some(overdue), context) };
    let result = work(&database);
    // SAFETY: as above.
    unsafe { ffi::sqlite3_progress_handler(database.handle(), 0, None, std::ptr::null_mut()) };
    result.map_err(|fault| fault.throw(ctx))
}

/// Gives `work` the first statement in `sql`, which is all that either API prepares.
fn first<T>(database: &Connection, sql: &str, work: impl FnOnce(&mut Statement<'_>) -> Outcome<T>) -> Outcome<T> {
    match database.prepare_cached(sql) {
        Err(several @ rusqlite::Error::MultipleStatement) => {
            work(&mut Batch::new(database, sql).next()?.ok_or(several)?)
        }
        statement => work(&mut *statement?),
    }
}

fn describe(ctx: Ctx<'_>, id: u32, sql: Text) -> Result<Serde<serde_json::Value>> {
    with(&ctx, id, |database| {
        first(database, &sql, |statement| {
            let parameters: Vec<_> =
                (1..=statement.parameter_count()).map(|index| statement.parameter_name(index)).collect();
            let columns: Vec<_> = statement.columns().collect();
            let types: Vec<_> = columns.iter().map(|column| column.decl_type()).collect();
            Ok(Serde(
                json!({ "parameters": parameters, "columns": Vec::from_iter(statement.column_names()), "types": types }),
            ))
        })
    })
}

/// Runs one statement and gives its columns, at most `limit` rows, and what it changed.
fn query<'js>(
    ctx: Ctx<'js>,
    id: u32,
    sql: Text,
    values: Vec<Parameter>,
    limit: f64,
    bigints: bool,
) -> Result<Object<'js>> {
    with(&ctx, id, |database| {
        let before = database.total_changes();
        let (rows, columns) = first(database, &sql, |statement| {
            for (index, value) in values.iter().enumerate() {
                statement.raw_bind_parameter(index + 1, &value.0)?;
            }
            let (found, mut count) = (Array::new(ctx.clone())?, 0);
            let mut rows = statement.raw_query();
            while (count as f64) < limit {
                let Some(row) = rows.next()? else { break };
                let cells = (0..row.as_ref().column_count()).map(|index| Ok(cell(&ctx, row.get_ref(index)?, bigints)?));
                found.set(count, cells.collect::<Outcome<Vec<_>>>()?)?;
                count += 1;
            }
            // A statement that writes is committed by its last step, which may fail.
            if rows.as_ref().is_some_and(|statement| !statement.readonly()) {
                while rows.next()?.is_some() {}
            }
            drop(rows);
            Ok((found, Vec::from_iter(statement.column_names()).into_js(&ctx)?))
        })?;
        let result = summary(&ctx, database, before, bigints)?;
        result.set("rows", rows)?;
        result.set("columns", columns)?;
        Ok(result)
    })
}

/// Runs every statement in `sql`.
fn script(ctx: Ctx<'_>, id: u32, sql: Text, bigints: bool) -> Result<Object<'_>> {
    with(&ctx, id, |database| {
        let before = database.total_changes();
        let mut statements = Batch::new(database, &sql);
        while let Some(mut statement) = statements.next()? {
            let mut rows = statement.raw_query();
            while rows.next()?.is_some() {}
        }
        Ok(summary(&ctx, database, before, bigints)?)
    })
}

/// Bun's `changes` counts the work of triggers too. Node's, here `directChanges`, does not.
fn summary<'js>(ctx: &Ctx<'js>, database: &Connection, before: u64, bigints: bool) -> Result<Object<'js>> {
    let result = Object::new(ctx.clone())?;
    result.set("changes", (database.total_changes() - before) as f64)?;
    result.set("directChanges", database.changes() as f64)?;
    result.set("lastInsertRowid", cell(ctx, ValueRef::Integer(database.last_insert_rowid()), bigints)?)?;
    Ok(result)
}

fn cell<'js>(ctx: &Ctx<'js>, value: ValueRef<'_>, bigints: bool) -> Result<Value<'js>> {
    match value {
        ValueRef::Null => Ok(Value::new_null(ctx.clone())),
        ValueRef::Integer(number) if bigints => BigInt::from_i64(ctx.clone(), number).map(BigInt::into_value),
        ValueRef::Integer(number) => Ok(Value::new_number(ctx.clone(), number as f64)),
        ValueRef::Real(number) => number.into_js(ctx),
        ValueRef::Text(bytes) => String::from_utf8_lossy(bytes).as_ref().into_js(ctx),
        ValueRef::Blob(bytes) => Bytes(bytes.to_vec()).into_js(ctx),
    }
}

struct Parameter(Cell);

impl<'js> FromJs<'js> for Parameter {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        const SAFE_INTEGER: f64 = (1_u64 << 53) as f64;
        Ok(Self(if value.type_of().is_void() {
            Cell::Null
        } else if let Some(flag) = value.as_bool() {
            flag.into()
        } else if let Some(number) = value.as_number() {
            if number.fract() == 0.0 && number.abs() < SAFE_INTEGER {
                Cell::Integer(number as i64)
            } else {
                Cell::Real(number)
            }
        } else if value.is_big_int() {
            let digits = Text::from_js(ctx, value)?;
            let too_big = |_| Thrown::range_error(format!("BigInt value '{}' is out of range", digits.0)).throw(ctx);
            Cell::Integer(digits.parse().map_err(too_big)?)
        } else if value.is_string() {
            Cell::Text(Text::from_js(ctx, value)?.0)
        } else {
            let wrong = |_| {
                Thrown::type_error("Binding expected string, TypedArray, boolean, number, bigint or null").throw(ctx)
            };
            Cell::Blob(Bytes::from_js(ctx, value).map_err(wrong)?.0)
        }))
    }
}
