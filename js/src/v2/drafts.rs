//! The operations of each domain's draft.

use std::sync::Arc;

use plugfold_core::{
    Domain, Draft,
    domains::{Agent, Agents, Command, Commands, Integration, Integrations, Method, References, Skills},
};
use plugfold_sandbox::{
    Ops, Serde,
    rquickjs::{CString, Class, Ctx, Function, Object, Result, Utf8, Value},
};

use super::{
    context::{Scope, answer},
    oauth,
    record::Record,
    session::{Keyed, Open, Run, Scripted, Session},
    transform,
};

/// An argument that is read where it lies in the sandbox.
pub(super) type Id<'js> = CString<'js, Utf8>;

pub(super) fn ops<'js, D: Scripted>(ops: &mut Ops<'js>) -> Result<()> {
    ops.pure("session", |ctx: Ctx<'js>| Class::instance(ctx, Session::<D>::new()))?;
    ops.sync("register", transform::register::<D>)?;
    ops.sync("reload", |ctx, scope: Scope| answer(&ctx, scope.context.reload(D::default())))?;
    D::ops(ops)
}

/// `get`, `list`, `update` and `remove`.
pub(super) fn keyed_ops<'js, D: Keyed>(ops: &mut Ops<'js>) -> Result<()> {
    ops.pure("get", |it: Open<'js, D>, key: Id<'js>| it.with(|run| run.get(it.ctx(), &key)))?;
    ops.pure("list", |it: Open<'js, D>| {
        it.with(|run| {
            run.draft.list().into_iter().map(|(key, entry)| run.open(it.ctx(), key, entry)).collect::<Result<Vec<_>>>()
        })
    })?;
    ops.pure("update", |it: Open<'js, D>, key: Id<'js>, edit: Function<'js>| {
        let record = it.with(|run| run.get_or_create(it.ctx(), &key))?;
        edit.call::<_, Value>((record.clone(),))?;
        it.with(|run| Record::settle(&record, &mut run.lives, Some(&|view| D::normalise_view(&key, view))))
    })?;
    ops.pure("remove", |it: Open<'js, D>, key: Id<'js>| {
        it.with(|run| {
            run.remove(&key);
            Ok(())
        })
    })
}

/// Does an operation that needs only the engine's draft, and cannot fail.
pub(super) fn edit<'js, D: Scripted>(it: &Open<'js, D>, edit: impl FnOnce(&mut Draft<D>)) -> Result<()> {
    it.with(|run| {
        edit(&mut run.draft);
        Ok(())
    })
}

/// A domain whose records are its whole entries.
macro_rules! whole_entries {
    ($domain:ty, $entry:ty) => {
        impl Keyed for $domain {
            type View = $entry;

            fn view(entry: Arc<$entry>) -> Arc<$entry> {
                entry
            }

            fn store(draft: &mut Draft<Self>, key: &str, entry: Arc<$entry>) {
                draft.put(key, entry);
            }

            fn normalise_view(key: &str, entry: &mut $entry) {
                Self::normalise(key, entry);
            }
        }
    };
}

whole_entries!(Agents, Agent);
whole_entries!(Commands, Command);

impl Scripted for Agents {
    fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
        ops.pure("setDefault", |it: Open<'js, Self>, id: Option<String>| {
            edit(&it, |draft| draft.configure(|settings| settings.default = id.map(Into::into)))
        })?;
        keyed_ops::<Self>(ops)
    }

    fn write_back(run: &mut Run<'_, Self>) -> Result<()> {
        run.write_records_back()
    }
}

impl Scripted for Commands {
    fn ops(ops: &mut Ops<'_>) -> Result<()> {
        keyed_ops::<Self>(ops)
    }

    fn write_back(run: &mut Run<'_, Self>) -> Result<()> {
        run.write_records_back()
    }
}

impl Keyed for Integrations {
    type View = Integration;

    fn view(entry: Arc<Integration>) -> Arc<Integration> {
        entry
    }

    /// The name alone, since the methods may have changed since the record was opened.
    fn store(draft: &mut Draft<Self>, key: &str, view: Arc<Integration>) {
        draft.update(key, |integration| integration.name = view.name.clone());
    }

    fn normalise_view(key: &str, view: &mut Integration) {
        Self::normalise(key, view);
    }
}

impl Scripted for Integrations {
    fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
        ops.pure("listMethods", list_methods)?;
        ops.pure("updateMethod", |it: Open<'js, Self>, id: String, Serde(method), functions: Object<'js>| {
            let method = oauth::with_callbacks(method, &functions)?;
            edit(&it, |draft| draft.update_method(&id, method))
        })?;
        ops.pure("removeMethod", |it: Open<'js, Self>, id: String, Serde(method)| {
            edit(&it, |draft| draft.remove_method(&id, &method))
        })?;
        keyed_ops::<Self>(ops)
    }

    fn write_back(run: &mut Run<'_, Self>) -> Result<()> {
        run.write_records_back()
    }
}

fn list_methods<'js>(it: Open<'js, Integrations>, id: String) -> Result<Vec<Value<'js>>> {
    let replace = move |id: String| {
        move |draft: &mut Draft<Integrations>, old: Method, new: Method| {
            let same = |listed: &Method| serde_json::to_value(listed).ok() == serde_json::to_value(&old).ok();
            let Some(index) = draft.get(&id).and_then(|it| it.methods.iter().position(same)) else { return };
            draft.update(&id, |it| it.methods.edit(|methods| methods[index] = oauth::edited(&methods[index], new)));
        }
    };
    it.with(|run| {
        run.write_copies_back()?;
        let methods = run.draft.get(&id).map(|integration| integration.methods.clone()).unwrap_or_default();
        methods.iter().map(|method| run.copy(it.ctx(), method, replace(id.clone()))).collect()
    })
}

impl Scripted for References {
    fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
        ops.pure("add", |it: Open<'js, Self>, name: String, Serde(source)| {
            edit(&it, |draft| draft.add(&name, source))
        })?;
        ops.pure("remove", |it: Open<'js, Self>, name: String| edit(&it, |draft| draft.remove(&name)))?;
        ops.pure("list", |it: Open<'js, Self>| {
            it.with(|run| {
                run.write_copies_back()?;
                let pairs = run.draft.list().into_iter().map(|(name, source)| {
                    let key = name.clone();
                    let source = run.copy(it.ctx(), &*source, move |draft, old, new| {
                        if draft.get(&key).is_some_and(|listed| *listed == old) {
                            draft.add(&key, new);
                        }
                    })?;
                    Ok(plugfold_sandbox::rquickjs::convert::List((name.to_string(), source)))
                });
                pairs.collect::<Result<Vec<_>>>()
            })
        })
    }
}

impl Scripted for Skills {
    fn ops<'js>(ops: &mut Ops<'js>) -> Result<()> {
        ops.pure("source", |it: Open<'js, Self>, Serde(source)| edit(&it, |draft| draft.source(source)))?;
        ops.pure("list", |it: Open<'js, Self>| {
            it.with(|run| {
                run.write_copies_back()?;
                let sources = run.draft.settings();
                let copies = sources.iter().enumerate().map(|(index, source)| {
                    // Sources are only ever appended, so the index holds.
                    run.copy(it.ctx(), source, move |draft, _, new| {
                        draft.configure(|all| all.edit(|all| all[index] = new))
                    })
                });
                copies.collect::<Result<Vec<_>>>()
            })
        })
    }
}
