//! The catalog's draft, whose entries hold a second level of records.

use std::sync::Arc;

use plugfold_core::{
    Domain, Draft,
    domains::{Catalog, CatalogEntry, Model, Models, Provider},
};
use plugfold_sandbox::{
    Ops, Serde, Thrown,
    rquickjs::{
        Ctx, Function, Object, Result, Value,
        class::{Trace, Tracer},
        convert::List,
        function::This,
    },
};
use serde::Deserialize;

use super::{
    drafts::{Id, edit, keyed_ops},
    live::{self, Lives},
    record::{Live, Record},
    session::{Keyed, Open, Run, Scripted, Table},
};

/// The models of one provider that a run has opened.
#[derive(Default)]
pub(super) struct Provided<'js> {
    models: Table<Live<'js>>,
    /// The `Map` of them all, if it has been asked for.
    map: Option<Object<'js>>,
}

impl Keyed for Catalog {
    type View = Provider;

    fn view(entry: Arc<CatalogEntry>) -> Arc<Provider> {
        Arc::new(entry.provider.clone())
    }

    fn store(draft: &mut Draft<Self>, key: &str, provider: Arc<Provider>) {
        let models = draft.get(key).map(|entry| entry.models.clone()).unwrap_or_default();
        draft
            .put(key, CatalogEntry { provider: Provider { id: key.into(), ..Arc::unwrap_or_clone(provider) }, models });
    }

    fn normalise_view(key: &str, provider: &mut Provider) {
        let mut entry = CatalogEntry { provider: std::mem::take(provider), models: Models::default() };
        Self::normalise(key, &mut entry);
        *provider = entry.provider;
    }
}

impl Scripted for Catalog {
    fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
        ops.pure("models", |it: Open<'js, Self>, id: String, empty| it.with(|run| run.map(&id, empty)))?;
        ops.pure("getModel", |it: Open<'js, Self>, provider: Id<'js>, id: Id<'js>| {
            it.with(|run| run.model(it.ctx(), &provider, &id))
        })?;
        ops.pure("updateModel", |it: Open<'js, Self>, provider: Id<'js>, id: Id<'js>, edit: Function<'js>| {
            let record = it.with(|run| run.model_or_new(it.ctx(), &provider, &id))?;
            edit.call::<_, Value>((record.clone(),))?;
            let normalise = |model: &mut Model| model.normalise(&provider, &id);
            it.with(|run| Record::settle(&record, &mut run.lives, Some(&normalise)))
        })?;
        ops.pure("removeModel", |it: Open<'js, Self>, provider: String, id: String| {
            it.with(|run| {
                run.draft.remove_model(&provider, &id);
                let Some(provided) = run.providers.get_mut(&*provider) else { return Ok(()) };
                provided.models.swap_remove(&*id);
                provided.map.iter().try_for_each(|map| map.get::<_, Function>("delete")?.call((This(map.clone()), &id)))
            })
        })?;
        ops.pure("getDefault", |it: Open<'js, Self>| {
            it.with(|run| Ok(run.draft.settings().default.clone().map(Serde)))
        })?;
        ops.pure("setDefault", |it: Open<'js, Self>, provider: String, id: String| {
            edit(&it, |draft| draft.set_default_model(&provider, &id))
        })?;
        keyed_ops::<Self>(ops)
    }

    fn write_back(run: &mut Run<'_, Self>) -> Result<()> {
        run.write_records_back()?;
        for (key, provided) in &run.providers {
            let Some(entry) = run.draft.get(key) else { continue };
            let models = provided.close(&entry, &mut run.lives)?;
            if models != entry.models {
                run.draft.put(key, CatalogEntry { provider: entry.provider.clone(), models });
            }
        }
        Ok(())
    }
}

impl<'js> Run<'js, Catalog> {
    fn model(&mut self, ctx: &Ctx<'js>, provider: &str, id: &str) -> Result<Option<Live<'js>>> {
        if let Some(record) = self.providers.get(provider).and_then(|provided| provided.models.get(id)) {
            return Ok(Some(record.clone()));
        }
        self.draft.model(provider, id).map(|model| self.open_model(ctx, provider, model)).transpose()
    }

    fn model_or_new(&mut self, ctx: &Ctx<'js>, provider: &str, id: &str) -> Result<Live<'js>> {
        self.model(ctx, provider, id)?.map(Ok).unwrap_or_else(|| {
            let model = Arc::new(Model::new(provider, id));
            self.draft.update(provider, |entry| entry.models.insert(model.clone()));
            self.open_model(ctx, provider, model)
        })
    }

    fn open_model(&mut self, ctx: &Ctx<'js>, provider: &str, model: Arc<Model>) -> Result<Live<'js>> {
        let (provided, id) = (self.providers.entry(provider.into()).or_default(), model.id.clone());
        let record = Record::open(ctx, model)?;
        if let Some(map) = &provided.map {
            map.get::<_, Function>("set")?.call::<_, Value>((This(map.clone()), &*id, record.clone()))?;
        }
        provided.models.insert(id, record.clone());
        Ok(record)
    }

    /// The `Map` of a provider's models: `empty` once it is filled, or the one that was before.
    fn map(&mut self, provider: &str, empty: Object<'js>) -> Result<Object<'js>> {
        let Some(entry) = self.draft.get(provider) else { return Ok(empty) };
        let provided = self.providers.entry(provider.into()).or_default();
        if let Some(map) = &provided.map {
            return Ok(map.clone());
        }
        let set: Function = empty.get("set")?;
        provided.models.reserve(entry.models.len());
        for model in entry.models.iter() {
            let record = match provided.models.entry(model.id.clone()) {
                indexmap::map::Entry::Occupied(known) => known.into_mut(),
                indexmap::map::Entry::Vacant(place) => place.insert(Record::open(empty.ctx(), model.clone())?),
            };
            set.call::<_, Value>((This(empty.clone()), &*model.id, record.clone()))?;
        }
        Ok(provided.map.insert(empty).clone())
    }
}

impl<'js> Provided<'js> {
    /// The provider's models with every edit, those made to the `Map` itself too.
    fn close(&self, entry: &CatalogEntry, lives: &mut Lives) -> Result<Models> {
        let mut models = entry.models.clone();
        for (id, record) in &self.models {
            if let Some(mut model) = Record::close::<Model>(record, lives)? {
                if model.id != *id {
                    Arc::make_mut(&mut model).id = id.clone();
                }
                models.insert(model);
            }
        }
        let Some(map) = &self.map else { return Ok(models) };
        let from: Function = map.ctx().globals().get::<_, Object>("Array")?.get("from")?;
        let pairs: Vec<List<(String, Value)>> = from.call((map.clone(),))?;
        let own = |id: &str, value: &Value<'js>| self.models.get(id).is_some_and(|record| record.as_value() == value);
        if pairs.len() == models.len() && pairs.iter().all(|List((id, value))| own(id, value)) {
            return Ok(models);
        }
        let listed = pairs.into_iter().map(|List((id, value))| match models.get(&id) {
            Some(model) if own(&id, &value) => Ok(model.clone()),
            _ => {
                let invalid =
                    |cause| Thrown::type_error(format_args!("model {id:?} is invalid: {cause}")).throw(map.ctx());
                let mut model = Model::deserialize(live::from_js(&value, lives)?).map_err(invalid)?;
                model.normalise(&entry.provider.id, &id);
                Ok(Arc::new(model))
            }
        });
        listed.collect()
    }
}

impl<'js> Trace<'js> for Provided<'js> {
    fn trace<'a>(&self, tracer: Tracer<'a, 'js>) {
        self.models.values().for_each(|record| record.trace(tracer));
        self.map.trace(tracer);
    }
}
