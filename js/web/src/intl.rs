//! The parts of `Intl` that need data: collation, time zones and text segmentation.

use icu_collator::{
    CollatorBorrowed, CollatorPreferences,
    options::{AlternateHandling, CaseLevel, CollatorOptions, Strength},
    preferences::{CollationCaseFirst, CollationNumericOrdering},
};
use icu_locale_core::Locale;
use jiff::{Timestamp, tz::TimeZone};
use plugfold_sandbox::{Ops, Serde, Text, Thrown};
use rquickjs::Result;
use serde::Deserialize;
use serde_json::json;
use unicode_segmentation::UnicodeSegmentation;

use crate::opaque::{Fallible, Opaque, Outcome};

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    ops.pure("canonical", |tag: Text| Fallible(locale(&tag).map(|locale| locale.to_string())))?;
    ops.pure("collator", |tag: Text, options: Serde<Collation>| Fallible(options.0.collator(&tag).map(Opaque::new)))?;
    ops.pure("compare", |collator: Opaque<CollatorBorrowed<'static>>, a: Text, b: Text| {
        collator.compare(&a, &b) as i8
    })?;
    ops.pure("zoneName", |name: Option<Text>| Fallible(zone(name).map(|zone| zone.iana_name().map(str::to_owned))))?;
    ops.pure("zoneAt", |name: Option<Text>, time: f64| {
        Fallible(zone(name).and_then(|zone| {
            let info = zone.to_offset_info(Timestamp::from_millisecond(time as i64).map_err(Thrown::range_error)?);
            Ok(Serde(json!({"offset": info.offset().seconds(), "abbreviation": info.abbreviation()})))
        }))
    })?;
    // Lengths, since the text may hold half a surrogate pair, which Rust's strings cannot.
    ops.pure("segment", |text: Text, granularity: Text| {
        let length = |segment: &str| segment.encode_utf16().count();
        match &*granularity {
            "word" => Vec::from_iter(text.split_word_bounds().map(length)),
            "sentence" => Vec::from_iter(text.split_sentence_bounds().map(length)),
            _ => Vec::from_iter(text.graphemes(true).map(length)),
        }
    })
}

fn locale(tag: &str) -> Outcome<Locale> {
    tag.parse().map_err(|_| Thrown::range_error(format!("Incorrect locale information provided: {tag}")))
}

fn zone(name: Option<Text>) -> Outcome<TimeZone> {
    let Some(name) = name else { return Ok(TimeZone::try_system().unwrap_or(TimeZone::UTC)) };
    let offset = || jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(&*name);
    TimeZone::get(&name)
        .or_else(|_| offset())
        .map_err(|_| Thrown::range_error(format!("Invalid time zone specified: {}", &*name)))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Collation {
    sensitivity: String,
    numeric: bool,
    case_first: String,
    ignore_punctuation: bool,
}

impl Collation {
    fn collator(&self, tag: &str) -> Outcome<CollatorBorrowed<'static>> {
        let mut preferences = CollatorPreferences::from(locale(tag)?);
        if self.numeric {
            preferences.numeric_ordering = Some(CollationNumericOrdering::True);
        }
        match self.case_first.as_str() {
            "upper" => preferences.case_first = Some(CollationCaseFirst::Upper),
            "lower" => preferences.case_first = Some(CollationCaseFirst::Lower),
            _ => {}
        }
        let mut options = CollatorOptions::default();
        options.strength = Some(match self.sensitivity.as_str() {
            "base" | "case" => Strength::Primary,
            "accent" => Strength::Secondary,
            _ => Strength::Tertiary,
        });
        options.case_level = (self.sensitivity == "case").then_some(CaseLevel::On);
        options.alternate_handling = self.ignore_punctuation.then_some(AlternateHandling::Shifted);
        CollatorBorrowed::try_new(preferences, options).map_err(Thrown::range_error)
    }
}
