//! One plugin's draft of one domain, and all that it has handed to the transform that is running.
//!
//! Creating and removing go to the engine at once, since they decide the order. Edits stay in the records, which
//! every later read in the run shares, and are written back once at its end.

use std::{ops::Deref, sync::Arc};

use indexmap::IndexMap;
use plugfold_core::{Domain, Draft, Key};
use plugfold_sandbox::{
    Thrown,
    rquickjs::{
        Class, Ctx, FromJs, JsLifetime, Result, Value,
        class::{JsClass, Trace, Tracer, Writable},
        function::Constructor,
    },
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value as Json;

use super::{
    catalog::Provided,
    fields::Fields,
    live::{self, Lives},
    record::{Live, REVOKED, Record},
};

pub(super) type Table<T> = IndexMap<Key, T, foldhash::fast::RandomState>;

/// A domain that JavaScript can transform.
pub(super) trait Scripted: Domain {
    /// Adds the operations of its draft.
    fn ops(ops: &mut plugfold_sandbox::Ops<'_>) -> Result<()>;

    /// Writes back the records that a run has opened.
    fn write_back(_run: &mut Run<'_, Self>) -> Result<()> {
        Ok(())
    }
}

/// One whose entries are handed out as records.
pub(super) trait Keyed: Scripted {
    type View: Fields + Clone;

    fn view(entry: Arc<Self::Entry>) -> Arc<Self::View>;
    fn store(draft: &mut Draft<Self>, key: &str, view: Arc<Self::View>);
    fn normalise_view(key: &str, view: &mut Self::View);
}

pub(super) struct Session<'js, D: Domain> {
    run: Option<Run<'js, D>>,
    /// The emptied table of the last run, for its allocation.
    spare: Table<Live<'js>>,
}

/// A session as an argument. Every operation takes one, so it is told from other values in the cheapest way.
pub(super) struct Open<'js, D: Domain>(Class<'js, Session<'js, D>>);

impl<'js, D: Domain> FromJs<'js> for Open<'js, D> {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let session = plugfold_sandbox::as_object(&value).and_then(Class::from_object);
        session.map(Self).ok_or_else(|| Thrown::type_error("not a draft").throw(ctx))
    }
}

impl<'js, D: Domain> Deref for Open<'js, D> {
    type Target = Class<'js, Session<'js, D>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

pub(super) struct Run<'js, D: Domain> {
    pub draft: Draft<D>,
    pub lives: Lives,
    pub records: Table<Live<'js>>,
    /// The catalog's second level.
    pub providers: Table<Provided<'js>>,
    copies: Vec<Copied<'js, D>>,
}

/// A small value that was handed out as a plain object, and the way to write its edits back.
struct Copied<'js, D: Domain> {
    value: Value<'js>,
    seen: Json,
    replace: Replace<D>,
}

type Replace<D> = Box<dyn Fn(&mut Draft<D>, &Json, &Json) -> serde_json::Result<()>>;

impl<D: Domain> Session<'_, D> {
    pub fn new() -> Self {
        Self { run: None, spare: Table::default() }
    }
}

impl<'js, D: Scripted> Open<'js, D> {
    pub fn begin(&self, draft: Draft<D>, lives: Lives) -> Result<()> {
        let mut session = self.try_borrow_mut()?;
        let records = std::mem::take(&mut session.spare);
        session.run = Some(Run { draft, lives, records, providers: Table::default(), copies: Vec::new() });
        Ok(())
    }

    pub fn end(&self) -> Result<Lives> {
        // Taken out, since reading the records back can run the plugin's getters.
        let Some(mut run) = self.try_borrow_mut()?.run.take() else { return Ok(Lives::default()) };
        run.write_copies_back()?;
        D::write_back(&mut run)?;
        run.records.clear();
        self.try_borrow_mut()?.spare = run.records;
        Ok(run.lives)
    }

    /// Does one operation of the draft.
    pub fn with<T>(&self, operation: impl FnOnce(&mut Run<'js, D>) -> Result<T>) -> Result<T> {
        match self.try_borrow_mut()?.run.as_mut().filter(|run| !run.draft.is_revoked()) {
            Some(run) => operation(run),
            None => Err(Thrown::type_error(REVOKED).throw(self.ctx())),
        }
    }
}

impl<'js, D: Domain> Run<'js, D> {
    /// Hands out a copy of `item`. If that is edited, `replace` gets the old value and the new.
    pub fn copy<T: Serialize + DeserializeOwned>(
        &mut self,
        ctx: &Ctx<'js>,
        item: &T,
        replace: impl Fn(&mut Draft<D>, T, T) + 'static,
    ) -> Result<Value<'js>> {
        let seen = serde_json::to_value(item).unwrap_or_default();
        let value = live::to_js(ctx, &seen)?;
        let replace: Replace<D> = Box::new(move |draft, old, new| {
            replace(draft, T::deserialize(old)?, T::deserialize(new)?);
            Ok(())
        });
        self.copies.push(Copied { value: value.clone(), seen, replace });
        Ok(value)
    }

    /// Call this before handing out more copies, so that they show the edits to earlier ones.
    pub fn write_copies_back(&mut self) -> Result<()> {
        for Copied { value, seen, replace } in &mut self.copies {
            let now = live::from_js(value, &mut self.lives)?;
            if now != *seen {
                let invalid =
                    |cause| Thrown::type_error(format_args!("invalid {}: {cause}", D::NAME)).throw(value.ctx());
                replace(&mut self.draft, seen, &now).map_err(invalid)?;
                *seen = now;
            }
        }
        Ok(())
    }
}

impl<'js, D: Keyed> Run<'js, D> {
    pub fn get(&mut self, ctx: &Ctx<'js>, key: &str) -> Result<Option<Live<'js>>> {
        match self.records.get(key) {
            Some(record) => Ok(Some(record.clone())),
            None => self.draft.get(key).map(|entry| self.open(ctx, key.into(), entry)).transpose(),
        }
    }

    pub fn get_or_create(&mut self, ctx: &Ctx<'js>, key: &str) -> Result<Live<'js>> {
        self.get(ctx, key)?.map(Ok).unwrap_or_else(|| {
            let entry = Arc::new(D::fresh(key, &mut self.draft));
            self.draft.put(key, entry.clone());
            self.open(ctx, key.into(), entry)
        })
    }

    pub fn open(&mut self, ctx: &Ctx<'js>, key: Key, entry: Arc<D::Entry>) -> Result<Live<'js>> {
        Ok(match self.records.entry(key) {
            indexmap::map::Entry::Occupied(known) => known.get().clone(),
            indexmap::map::Entry::Vacant(place) => place.insert(Record::open(ctx, D::view(entry))?).clone(),
        })
    }

    pub fn remove(&mut self, key: &str) {
        self.records.swap_remove(key);
        self.providers.swap_remove(key);
        self.draft.remove(key);
    }

    pub fn write_records_back(&mut self) -> Result<()> {
        for (key, record) in &self.records {
            if let Some(view) = Record::close(record, &mut self.lives)? {
                D::store(&mut self.draft, key, view);
            }
        }
        Ok(())
    }
}

impl<'js, D: Domain> JsClass<'js> for Session<'js, D> {
    const NAME: &'static str = "Draft";
    type Mutable = Writable;

    fn constructor(_: &Ctx<'js>) -> Result<Option<Constructor<'js>>> {
        Ok(None)
    }
}

impl<'js, D: Domain> Trace<'js> for Session<'js, D> {
    fn trace<'a>(&self, tracer: Tracer<'a, 'js>) {
        let Some(run) = &self.run else { return };
        run.records.values().for_each(|record| record.trace(tracer));
        run.providers.values().for_each(|provided| provided.trace(tracer));
        run.copies.iter().for_each(|copy| copy.value.trace(tracer));
    }
}

// SAFETY: `Changed` is the same type with only the JavaScript lifetime replaced.
unsafe impl<'js, D: Domain> JsLifetime<'js> for Session<'js, D> {
    type Changed<'to> = Session<'to, D>;
}
