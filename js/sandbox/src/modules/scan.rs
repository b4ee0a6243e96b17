//! What can be known of a file without running it.

use std::cell::OnceCell;

use foldhash::HashMap;
use oxc::{
    ast::ast::{
        Argument, AssignmentExpression, CallExpression, Decorator, ExportAllDeclaration, ExportFromDeclaration,
        Expression, IdentifierReference, ImportDeclaration, ImportDeclarationSpecifier, ImportExpression,
        ObjectPropertyKind, Program, Statement, StaticMemberExpression, StringLiteral, WithClause,
    },
    ast_visit::{Visit, walk},
    semantic::{Scoping, SymbolId},
};
use serde::{Deserialize, Serialize};

type Position = (u32, u32);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Facts {
    /// An ES module, not CommonJS.
    pub(super) module: bool,
    /// Whether it uses `import.meta`.
    pub(super) meta: bool,
    /// Whether it reads `RegExp.$1` or the like.
    pub(super) regexp_statics: bool,
    /// Whether it uses `Error.prepareStackTrace`.
    pub(super) call_sites: bool,
    pub(super) imports: Vec<Import>,
    /// Of CommonJS: the names that it visibly exports.
    pub(super) exports: Vec<String>,
    /// Of CommonJS: the modules whose exports it passes on.
    pub(super) forwards: Vec<String>,
    /// Of a module that does nothing but re-export: its named exports.
    pub(super) barrel: Vec<Reexport>,
    /// Positions in the compiled text, in order, each with its place in the source.
    pub(super) positions: Vec<(Position, Position)>,
    /// How much was put before the first line.
    pub(super) indent: u32,
}

/// All that a file asks of one specifier.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Import {
    pub(super) specifier: String,
    pub(super) line: u32,
    /// The `type` in its attributes, which bytecode does not keep.
    pub(super) declared: Option<String>,
    /// Whether it is only ever passed to `require`.
    pub(super) required: bool,
    /// Names that its declarations import, which must exist.
    pub(super) names: Vec<String>,
    /// Names that it reads from the namespace object, which need not.
    pub(super) members: Vec<String>,
    /// Whether it may see any other export.
    pub(super) whole: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reexport {
    pub(super) name: String,
    pub(super) specifier: String,
    /// `None` for the whole namespace.
    pub(super) imported: Option<String>,
}

impl Facts {
    pub(super) fn import(&self, specifier: &str) -> Option<&Import> {
        self.imports.iter().find(|import| import.specifier == specifier)
    }

    pub(super) fn source_position(&self, (line, column): Position) -> Position {
        let position = (line, if line == 1 { column.saturating_sub(self.indent).max(1) } else { column });
        let after = self.positions.partition_point(|(compiled, _)| *compiled <= position);
        let mut nearest = self.positions[after.saturating_sub(1)..].iter().take(2);
        let on_line = nearest.clone().find(|((compiled, _), _)| *compiled == line);
        on_line.or(nearest.next()).map_or(position, |(_, source)| *source)
    }
}

/// Turns byte offsets into lines and columns.
pub(super) struct Lines<'a> {
    source: &'a str,
    starts: OnceCell<Vec<usize>>,
}

impl<'a> Lines<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self { source, starts: OnceCell::new() }
    }

    pub(super) fn position(&self, offset: usize) -> Position {
        let breaks = || self.source.match_indices('\n').map(|(at, _)| at + 1);
        let starts = self.starts.get_or_init(|| [0].into_iter().chain(breaks()).collect());
        let line = starts.partition_point(|start| *start <= offset);
        let column = self.source.get(starts[line - 1]..offset).map_or(0, |before| before.chars().count());
        (line as u32, column as u32 + 1)
    }
}

/// Valid code that QuickJS cannot run as it is meant.
pub(super) struct Unsupported {
    pub(super) offset: u32,
    pub(super) message: &'static str,
    pub(super) help: &'static str,
}

pub(super) fn scan(
    program: &Program<'_>,
    scoping: &Scoping,
    lines: &Lines<'_>,
    module: bool,
) -> Result<Facts, Unsupported> {
    let facts = Facts { module, barrel: barrel(program).unwrap_or_default(), ..Facts::default() };
    let mut scanner =
        Scanner { facts, scoping, lines, namespaces: HashMap::default(), types: HashMap::default(), unsupported: None };
    // Imports are hoisted, so a namespace can be used above its declaration.
    let (imports, rest): (Vec<_>, Vec<_>) =
        program.body.iter().partition(|statement| matches!(statement, Statement::ImportDeclaration(_)));
    imports.into_iter().chain(rest).for_each(|statement| scanner.visit_statement(statement));
    let mut facts = scanner.facts;
    let lists = facts.imports.iter_mut().flat_map(|import| [&mut import.names, &mut import.members]);
    for list in lists.chain([&mut facts.exports]) {
        list.sort_unstable();
        list.dedup();
    }
    scanner.unsupported.map_or(Ok(facts), Err)
}

fn barrel(program: &Program<'_>) -> Option<Vec<Reexport>> {
    let mut reexports = Vec::new();
    for statement in &program.body {
        match statement {
            Statement::ExportAllDeclaration(export) if export.with_clause.is_none() => {
                reexports.extend(export.exported.iter().map(|name| Reexport {
                    name: name.name().to_string(),
                    specifier: export.source.value.to_string(),
                    imported: None,
                }));
            }
            Statement::ExportFromDeclaration(export) if export.with_clause.is_none() => {
                reexports.extend(export.specifiers.iter().map(|each| Reexport {
                    name: each.exported.name().to_string(),
                    specifier: export.source.value.to_string(),
                    imported: Some(each.local.name().to_string()),
                }));
            }
            _ => return None,
        }
    }
    Some(reexports)
}

struct Scanner<'a> {
    facts: Facts,
    scoping: &'a Scoping,
    lines: &'a Lines<'a>,
    /// The index of the import that each `import * as` binding came from.
    namespaces: HashMap<SymbolId, usize>,
    /// The type that each import was first declared with.
    types: HashMap<usize, Option<String>>,
    unsupported: Option<Unsupported>,
}

impl Scanner<'_> {
    fn index(&mut self, source: &StringLiteral<'_>, required: bool) -> usize {
        let imports = &mut self.facts.imports;
        let index = imports.iter().position(|import| import.specifier == source.value.as_str()).unwrap_or_else(|| {
            let (specifier, line) = (source.value.to_string(), self.lines.position(source.span.start as usize).0);
            imports.push(Import { specifier, line, required, ..Import::default() });
            imports.len() - 1
        });
        imports[index].required &= required;
        index
    }

    fn declaration(&mut self, source: &StringLiteral<'_>, attributes: Option<&WithClause<'_>>) -> &mut Import {
        let mut attributes = attributes.iter().flat_map(|clause| &clause.with_entries);
        let declared =
            attributes.find(|each| each.key.as_arena_str() == "type").map(|each| each.value.value.to_string());
        // A type that repeats the extension changes nothing.
        let declared = declared.filter(|kind| !source.value.ends_with(&format!(".{kind}")));
        let index = self.index(source, false);
        if *self.types.entry(index).or_insert_with(|| declared.clone()) != declared {
            self.unsupported.get_or_insert(Unsupported {
                offset: source.span.start,
                message: "a file is imported twice, with different types",
                help: "add a query, such as ?text, to one specifier",
            });
        }
        let import = &mut self.facts.imports[index];
        import.declared = declared;
        import
    }

    fn namespace(&mut self, identifier: &IdentifierReference<'_>) -> Option<&mut Import> {
        let symbol = self.scoping.get_reference(identifier.reference_id.get()?).symbol_id()?;
        Some(&mut self.facts.imports[*self.namespaces.get(&symbol)?])
    }

    /// Records what becomes exported when `value` is assigned or copied to the exports.
    fn export_all(&mut self, value: &Expression<'_>) {
        match value.without_parentheses() {
            Expression::ObjectExpression(object) => object.properties.iter().for_each(|property| match property {
                ObjectPropertyKind::ObjectProperty(property) => {
                    self.facts.exports.extend(property.key.static_name().map(String::from));
                }
                ObjectPropertyKind::SpreadProperty(spread) => self.export_all(&spread.argument),
            }),
            Expression::CallExpression(call) => {
                self.facts.forwards.extend(required(call).map(|source| source.value.to_string()));
            }
            _ => {}
        }
    }
}

impl<'a> Visit<'a> for Scanner<'_> {
    fn visit_decorator(&mut self, decorator: &Decorator<'a>) {
        self.unsupported.get_or_insert(Unsupported {
            offset: decorator.span.start,
            message: "decorators are not supported",
            help: "compile them away first, for example with tsc",
        });
    }

    fn visit_import_declaration(&mut self, import: &ImportDeclaration<'a>) {
        self.declaration(&import.source, import.with_clause.as_deref()).whole |= import.specifiers.is_none();
        let index = self.index(&import.source, false);
        for specifier in import.specifiers.iter().flatten() {
            let names = &mut self.facts.imports[index].names;
            match specifier {
                ImportDeclarationSpecifier::ImportSpecifier(named) => names.push(named.imported.name().to_string()),
                ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => names.push("default".to_owned()),
                ImportDeclarationSpecifier::ImportNamespaceSpecifier(all) => {
                    self.namespaces.extend(all.local.symbol_id.get().map(|symbol| (symbol, index)));
                }
            }
        }
    }

    fn visit_export_from_declaration(&mut self, export: &ExportFromDeclaration<'a>) {
        self.declaration(&export.source, export.with_clause.as_deref())
            .names
            .extend(export.specifiers.iter().map(|each| each.local.name().to_string()));
    }

    fn visit_export_all_declaration(&mut self, export: &ExportAllDeclaration<'a>) {
        self.declaration(&export.source, export.with_clause.as_deref()).whole = true;
    }

    fn visit_import_expression(&mut self, import: &ImportExpression<'a>) {
        if let Expression::StringLiteral(source) = &import.source {
            self.index(source, false);
        }
        walk::walk_import_expression(self, import);
    }

    fn visit_static_member_expression(&mut self, member: &StaticMemberExpression<'a>) {
        if let Expression::Identifier(object) = &member.object
            && let Some(import) = self.namespace(object)
        {
            return import.members.push(member.property.name.to_string());
        }
        let legacy = |name: &str| name.starts_with('$') || matches!(name, "lastMatch" | "leftContext" | "rightContext");
        self.facts.regexp_statics |= member.object.is_specific_id("RegExp") && legacy(&member.property.name);
        self.facts.call_sites |= member.property.name == "prepareStackTrace";
        walk::walk_static_member_expression(self, member);
    }

    fn visit_identifier_reference(&mut self, identifier: &IdentifierReference<'a>) {
        if let Some(import) = self.namespace(identifier) {
            import.whole = true;
        }
    }

    fn visit_assignment_expression(&mut self, assignment: &AssignmentExpression<'a>) {
        if let Some(target) = assignment.left.as_member_expression().filter(|_| !self.facts.module) {
            if target.is_specific_member_access("module", "exports") {
                self.export_all(&assignment.right);
            } else if is_exports(target.object()) {
                self.facts.exports.extend(target.static_property_name().map(String::from));
            }
        }
        walk::walk_assignment_expression(self, assignment);
    }

    /// Compilers export through helpers whose names vary, but whose arguments do not:
    /// `(exports, "name", ..)`, `(exports, {..})` and `(require(..), exports)`.
    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        if let Some(source) = required(call) {
            self.index(source, true);
        }
        let mut arguments = call.arguments.iter().filter_map(Argument::as_expression);
        match (arguments.next(), arguments.next()) {
            _ if self.facts.module => {}
            (Some(first), Some(Expression::StringLiteral(name))) if is_exports(first) => {
                self.facts.exports.push(name.value.to_string());
            }
            (Some(target), Some(value)) | (Some(value), Some(target)) if is_exports(target) => self.export_all(value),
            _ => {}
        }
        walk::walk_call_expression(self, call);
    }
}

fn required<'a, 'b>(call: &'a CallExpression<'b>) -> Option<&'a StringLiteral<'b>> {
    match call.arguments.as_slice() {
        [Argument::StringLiteral(source)] if call.callee.is_specific_id("require") => Some(source),
        _ => None,
    }
}

/// `exports`, `module.exports`, or esbuild's `index_exports`.
fn is_exports(expression: &Expression<'_>) -> bool {
    match expression {
        Expression::Identifier(identifier) => identifier.name == "exports" || identifier.name.ends_with("_exports"),
        other => other.is_specific_member_access("module", "exports"),
    }
}
