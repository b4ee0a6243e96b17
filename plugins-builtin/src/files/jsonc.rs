//! JSON with comments and trailing commas.

use std::{collections::HashSet, path::Path};

use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged, errors::ParseErrorKind};
use plugfold_core::{Location, Problem};
use serde_json::{Number, Value};

use super::{
    Disk,
    substitute::Substitution,
    tree::{self, Spot, Tree},
};

pub(crate) const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Parses a config and fills in its `{env:}` and `{file:}`, whose paths start at `base`. An empty text is an
/// empty map.
pub(crate) fn parse_jsonc(text: &str, file: &Path, base: &Path, disk: &mut Disk) -> Result<Tree, Problem> {
    let mut substitution = Substitution { disk, base, spent: 0 };
    let parse = |text| jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &SYNTAX);
    let filled;
    let (text, parsed) = match parse(text) {
        Ok(parsed) => (text, Ok(parsed)),
        // A placeholder outside quotes, as in `"steps": {env:STEPS}`, is a syntax error until it is filled.
        Err(_) => {
            filled = substitution.fill_bare(text, file)?;
            (filled.as_str(), parse(&filled))
        }
    };
    let mut builder = Builder { text, file, substitution, cursor: Cursor::default() };
    let limit = builder.substitution.disk.options.limits.nesting;
    let parsed = parsed.map_err(|error| {
        if matches!(error.kind(), ParseErrorKind::NestingDepthExceeded) {
            return too_deep(limit).at(builder.locate(error.range().start));
        }
        let problem = Problem::error("config-syntax", format!("the file is not valid JSON: {}", error.kind()));
        problem.at(builder.locate(error.range().start)).help("correct the syntax at or just before this place")
    })?;
    let Some(root) = parsed.value else {
        return Ok(Tree::at(&Location::file(file), Value::Object(Default::default())));
    };
    let at = builder.locate(root.start());
    let (value, spot) = builder.build(root, "", &at, 0)?;
    let tree = Tree { file: file.to_owned(), value, spot };
    tree.root().entries()?;
    Ok(tree)
}

pub(super) fn too_deep(limit: usize) -> Problem {
    Problem::error("nesting-too-deep", format!("the nesting is deeper than the limit of {limit} levels"))
        .help("flatten it")
}

struct Builder<'a, 'b> {
    text: &'a str,
    file: &'a Path,
    substitution: Substitution<'a, 'b>,
    cursor: Cursor,
}

/// Turns ascending byte offsets into lines and columns, in one pass over the text.
#[derive(Default)]
pub(super) struct Cursor {
    offset: usize,
    line: u32,
    column: u32,
}

impl Cursor {
    pub fn advance(&mut self, text: &str, offset: usize, file: &Path) -> Location {
        for character in text.get(self.offset..offset).unwrap_or_default().chars() {
            (self.line, self.column) =
                if character == '\n' { (self.line + 1, 0) } else { (self.line, self.column + 1) };
        }
        self.offset = offset;
        Location { file: file.to_owned(), line: Some(self.line + 1), column: Some(self.column + 1) }
    }
}

impl Builder<'_, '_> {
    fn locate(&mut self, offset: usize) -> Location {
        self.cursor.advance(self.text, offset, self.file)
    }

    fn build(&mut self, node: ast::Value, key: &str, at: &Location, depth: usize) -> Result<(Value, Spot), Problem> {
        let limit = self.substitution.disk.options.limits.nesting;
        let (value, spot) = match node {
            ast::Value::Array(_) | ast::Value::Object(_) if depth >= limit => {
                return Err(too_deep(limit).at(at.clone()));
            }
            ast::Value::StringLit(text) => match self.substitution.fill(&text.value, key, at) {
                Ok(filled) => (filled.into(), Spot::default()),
                Err(fault) => (text.value.into(), Spot { fault: Some(Box::new(fault)), ..Spot::default() }),
            },
            ast::Value::NumberLit(number) => {
                let out_of_range = |_| Problem::error("config-syntax", "the number is out of range").at(at.clone());
                let number: Number = number.value.parse().map_err(out_of_range)?;
                (
                    number.as_f64().filter(|_| number.is_f64()).map_or(Value::Number(number.clone()), tree::number),
                    Spot::default(),
                )
            }
            ast::Value::BooleanLit(flag) => (flag.value.into(), Spot::default()),
            ast::Value::NullKeyword(_) => (Value::Null, Spot::default()),
            ast::Value::Array(list) => {
                let item = |item: ast::Value| {
                    let at = self.locate(item.start());
                    self.build(item, key, &at, depth + 1)
                };
                tree::array(list.elements.into_iter().map(item).collect::<Result<_, _>>()?)
            }
            ast::Value::Object(map) => tree::object(self.entries(map, depth + 1)?),
        };
        Ok((value, Spot { line: at.line, column: at.column, ..spot }))
    }

    fn entries(&mut self, map: ast::Object, depth: usize) -> Result<Vec<(String, Value, Spot)>, Problem> {
        let (mut entries, mut seen) = (Vec::new(), HashSet::new());
        for property in map.properties {
            let at = self.locate(property.name.start());
            let key = self.substitution.fill(property.name.as_str(), "", &at)?;
            if !seen.insert(key.clone()) {
                let problem = Problem::warning("duplicate-key", format!("`{key}` is given twice, and this one wins"));
                self.substitution.disk.problems.push(problem.at(at.clone()).help("merge the two"));
            }
            let (value, spot) = self.build(property.value, &key, &at, depth)?;
            entries.push((key, value, spot));
        }
        Ok(entries)
    }
}
