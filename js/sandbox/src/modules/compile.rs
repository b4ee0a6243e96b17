//! From source text to bytecode: oxc strips types and finds the facts, then QuickJS compiles.

use std::{
    ffi::{c_char, c_void},
    path::Path,
    sync::Arc,
};

use oxc::{
    allocator::Allocator,
    ast::ast::{Program, Statement},
    codegen::{Codegen, CodegenOptions, CommentOptions},
    diagnostics::{Diagnostics, Severity},
    parser::{ParseOptions, Parser},
    semantic::SemanticBuilder,
    span::SourceType,
    transformer::{TransformOptions, Transformer},
};
use plugfold_core::{Location, Problem};
use rquickjs::{Context, Runtime, context::intrinsic, qjs};

use super::scan::{self, Facts, Lines};
use crate::{errors, ffi, layer};

pub(super) struct Compiled {
    pub(super) facts: Arc<Facts>,
    /// The bytecode is what follows `start`, which saves copying it out of a cache file.
    pub(super) bytes: Vec<u8>,
    pub(super) start: usize,
}

impl Compiled {
    pub(super) fn bytecode(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

/// oxc recurses once for each level of nesting, with no limit, and a level can be a single byte.
/// Pages of such a stack that are never touched cost nothing.
const STACK_PER_BYTE: usize = if cfg!(debug_assertions) { 16 << 10 } else { 4 << 10 };
const MAX_STACK: usize = 512 << 20;
/// Far more than QuickJS accepts, and than brackets in strings add up to, and little enough for that stack.
const MAX_NESTING: usize = 30_000;
/// A file this long takes tens of milliseconds.
const SLOW: usize = 256 << 10;
const QUICKJS_STACK: usize = 2 << 20;
/// What OpenCode's TUI plugins are written for. A `@jsxImportSource` comment names another.
const JSX_SOURCE: &str = "@opentui/solid";

pub(super) fn compile(name: &str, path: &Path, source: &str) -> Result<Compiled, Problem> {
    if let Some(offset) = too_deep(source) {
        let place = Location::line(path, Lines::new(source).position(offset).0);
        return Err(Problem::error("syntax", "brackets are nested too deeply").at(place));
    }
    if source.len() > SLOW {
        crate::executor::hand_off();
    }
    let stack = source.len().saturating_mul(STACK_PER_BYTE).min(MAX_STACK) + 2 * QUICKJS_STACK;
    stacker::maybe_grow(stack, stack, || {
        let in_layer = name.starts_with(layer::PREFIX);
        let (code, facts) = translate(path, source, in_layer)?;
        let bytes = assemble(name, code, &facts, !in_layer).map_err(|(message, position)| {
            let (line, column) = position.map(|position| facts.source_position(position)).unzip();
            Problem::error("syntax", message).at(Location { file: path.into(), line, column })
        })?;
        Ok(Compiled { facts: Arc::new(facts), bytes, start: 0 })
    })
}

fn too_deep(source: &str) -> Option<usize> {
    let mut depth = 0usize;
    source.bytes().position(|byte| {
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_NESTING
    })
}

/// JavaScript that QuickJS can compile: a module, or for CommonJS a function expression.
fn translate(path: &Path, source: &str, in_layer: bool) -> Result<(String, Facts), Problem> {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    let typescript = matches!(extension, "ts" | "mts" | "cts" | "tsx");
    let jsx = matches!(extension, "jsx" | "tsx");
    let kind = if matches!(extension, "mjs" | "mts") { SourceType::mjs() } else { SourceType::unambiguous() };
    let lines = Lines::new(source);
    let check = |diagnostics: &Diagnostics| first_error(diagnostics, path, &lines).map_or(Ok(()), Err);

    let allocator = Allocator::default();
    let parsed = Parser::new(&allocator, source, kind.with_typescript(typescript).with_jsx(jsx))
        .with_options(ParseOptions {
            allow_return_outside_function: true,
            parse_regular_expression: typescript,
            ..ParseOptions::default()
        })
        .parse();
    check(&parsed.diagnostics)?;
    let mut program = parsed.program;
    let mut scoping = SemanticBuilder::new().with_enum_eval(typescript).build(&program).semantic.into_scoping();
    let free = |name: &str| scoping.root_unresolved_references().keys().any(|free| free.as_str() == name);
    let wants_commonjs = in_layer || free("module") || free("exports") || matches!(extension, "cjs" | "cts");
    let borrowed: Vec<_> = [("require", "require"), ("__dirname", "dirname"), ("__filename", "filename")]
        .into_iter()
        .filter(|(name, _)| free(name))
        .map(|(name, member)| format!("var {name}=import.meta.{member};"))
        .collect();
    let module_syntax = program.source_type.is_module();
    let assigns_exports = program.body.iter().any(|statement| matches!(statement, Statement::TSExportAssignment(_)));
    if typescript || jsx {
        let mut options = TransformOptions::default();
        options.jsx.import_source = Some(JSX_SOURCE.to_owned());
        let transformer = Transformer::new(&allocator, path, &options);
        let transformed = transformer.build_with_scoping(scoping, &mut program);
        check(&transformed.diagnostics)?;
        scoping = transformed.scoping;
    }
    let module = is_module(&mut program, module_syntax, wants_commonjs || assigns_exports);
    let mut facts = scan::scan(&program, &scoping, &lines, module).map_err(|it| {
        let place = Location::line(path, lines.position(it.offset as usize).0);
        Problem::error("unsupported", it.message).at(place).help(it.help)
    })?;
    facts.meta = module && (!parsed.module_record.import_metas.is_empty() || !borrowed.is_empty());

    program.hashbang = None;
    let code = if typescript || jsx { print(&program, path, &mut facts) } else { without_hashbang(source) };
    // All on the first line, so that line numbers stay as they are.
    let (before, after) = match (module, in_layer) {
        (true, _) => (borrowed.concat(), ""),
        (false, true) => ("(function(exports,require,module){'use strict';".to_owned(), "\n})"),
        (false, false) => ("(function(exports,require,module,__filename,__dirname){".to_owned(), "\n})"),
    };
    facts.indent = before.len() as u32;
    Ok(([&before, &code, after].concat(), facts))
}

/// Stripping a file's only imports, which were of types, leaves `export {}`. That alone does not
/// make a module of a file that uses `module` or `exports`.
fn is_module(program: &mut Program<'_>, module_syntax: bool, wants_commonjs: bool) -> bool {
    program.body.retain(
        |statement| !matches!(statement, Statement::ExportNamedDeclaration(export) if export.specifiers.is_empty()),
    );
    program.body.iter().any(Statement::is_module_declaration) || (module_syntax && !wants_commonjs)
}

fn without_hashbang(source: &str) -> String {
    source.strip_prefix("#!").map_or_else(|| source.to_owned(), |rest| format!("//{rest}"))
}

fn print(program: &Program<'_>, path: &Path, facts: &mut Facts) -> String {
    let options = CodegenOptions {
        comments: CommentOptions::disabled(),
        source_map_path: Some(path.into()),
        ..Default::default()
    };
    let printed = Codegen::new().with_options(options).build(program);
    let tokens = printed.map.iter().flat_map(|map| map.get_tokens());
    facts.positions = tokens
        .map(|at| ((at.get_dst_line() + 1, at.get_dst_col() + 1), (at.get_src_line() + 1, at.get_src_col() + 1)))
        .collect();
    printed.code
}

fn first_error(diagnostics: &Diagnostics, path: &Path, lines: &Lines<'_>) -> Option<Problem> {
    let error = diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error)?;
    let label = error.labels.iter().find(|label| label.primary()).or(error.labels.first());
    let (line, column) = label.map(|label| lines.position(label.offset() as usize)).unzip();
    let problem = Problem::error("syntax", &error.message).at(Location { file: path.into(), line, column });
    Some(Problem { help: error.help.as_deref().map(str::to_owned), ..problem })
}

/// The message of a syntax error, with its line and column in the generated code.
type Refusal = (String, Option<(u32, u32)>);

/// Compiles in a runtime of its own, because QuickJS loads a module's imports as it compiles it.
fn assemble(name: &str, code: String, facts: &Facts, keep_source: bool) -> Result<Vec<u8>, Refusal> {
    unsafe extern "C" fn empty(ctx: *mut qjs::JSContext, name: *const c_char, _: *mut c_void) -> *mut qjs::JSModuleDef {
        // SAFETY: QuickJS passes a live context and a C string. The module is never evaluated.
        unsafe { qjs::JS_NewCModule(ctx, name, None) }
    }
    let context = Runtime::new()
        .and_then(|runtime| Context::custom::<(intrinsic::Eval, intrinsic::RegExpCompiler)>(&runtime))
        .map_err(|error| (error.to_string(), None))?;
    context.with(|ctx| {
        // SAFETY: the runtime is locked, and the loader needs no opaque pointer.
        unsafe { qjs::JS_SetModuleLoaderFunc(ffi::runtime(&ctx), None, Some(empty), std::ptr::null_mut()) };
        crate::stack::allow(&ctx, QUICKJS_STACK);
        let compiled = ffi::compile(&ctx, name, code, facts.module);
        compiled.and_then(|compiled| ffi::write_bytecode(&compiled, keep_source)).map_err(|error| {
            let Some(thrown) = ctx.catch().into_exception() else { return (error.to_string(), None) };
            let position = thrown.stack().and_then(|stack| Some(errors::parse_frame(stack.lines().next()?)?.2));
            (thrown.message().unwrap_or_default(), position)
        })
    })
}
