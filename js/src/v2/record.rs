//! An entry as JavaScript sees it: an object that converts a field when it is first touched.

use std::{any::Any, sync::Arc};

use plugfold_sandbox::{
    Thrown,
    rquickjs::{
        Atom, Class, Ctx, Error, JsLifetime, Object, Result, Value,
        class::{ClassKind, JsCell, JsClass, PropertyDescriptor, PropertyName, Trace, Tracer, Writable},
        function::Constructor,
        qjs,
    },
};
use serde_json::Value as Json;

use super::{
    fields::Fields,
    live::{self, Lives},
};

pub(super) type Live<'js> = Class<'js, Record<'js>>;

pub(super) struct Record<'js> {
    base: Arc<dyn Fields>,
    /// What has been assigned, and the nested objects that have been handed out. Those are ordinary objects, so they
    /// are read back to find their edits.
    overlay: Vec<Field<'js>>,
    /// Whether `base` has been edited.
    edited: bool,
    revoked: bool,
}

#[derive(Clone)]
struct Field<'js> {
    name: Name,
    value: Value<'js>,
}

#[derive(Clone, PartialEq)]
enum Name {
    Known(usize),
    /// Kept for the rest of the transform, and never published.
    Other(String),
}

pub(super) const REVOKED: &str = "a draft can be edited only while its transform runs";

impl<'js> Record<'js> {
    pub fn open(ctx: &Ctx<'js>, base: Arc<dyn Fields>) -> Result<Live<'js>> {
        let record = Class::instance(ctx.clone(), Self { base, overlay: Vec::new(), edited: false, revoked: false })?;
        // `Object.defineProperty` would pass the traps by, so it is made to throw.
        // SAFETY: the object is alive in this context, and is no proxy.
        unsafe { qjs::JS_PreventExtensions(ctx.as_raw().as_ptr(), record.as_raw()) };
        Ok(record)
    }

    /// Takes the edits in, and then applies `normalise` if there is one.
    pub fn settle<T: Fields + Clone>(
        record: &Live<'js>,
        lives: &mut Lives,
        normalise: Option<&dyn Fn(&mut T)>,
    ) -> Result<()> {
        let ctx = record.ctx();
        let mut own = record.try_borrow_mut()?;
        if own.overlay.is_empty() {
            return Ok(());
        }
        let mut entry = T::clone(typed(&*own.base));
        let count = own.overlay.len();
        drop(own);
        let mut nested = Vec::new();
        for index in 0..count {
            // A copy, since converting can run the plugin's getters, which may read this record.
            let Some(Field { name: Name::Known(field), value }) = record.try_borrow()?.overlay.get(index).cloned()
            else {
                continue;
            };
            let json = live::from_js(&value, lives)?;
            entry.set(field, &json).map_err(|cause| {
                let (id, name) = (entry.get(0), entry.names()[field]);
                Thrown::type_error(format_args!("{name} of {id} is invalid: {cause}")).throw(ctx)
            })?;
            nested.extend(value.is_object().then(|| (field, entry.get(field))));
        }
        normalise.inspect(|normalise| normalise(&mut entry));
        own = record.try_borrow_mut()?;
        // The plugin may go on editing a nested object, unless normalising has replaced it.
        own.overlay.retain(|Field { name, .. }| match name {
            Name::Known(field) => nested.iter().any(|(index, json)| index == field && entry.get(*field) == *json),
            Name::Other(_) => true,
        });
        (own.base, own.edited) = (Arc::new(entry), true);
        Ok(())
    }

    /// Takes the last edits in and refuses any more. Gives the entry if it was edited.
    pub fn close<T: Fields + Clone>(record: &Live<'js>, lives: &mut Lives) -> Result<Option<Arc<T>>> {
        Self::settle::<T>(record, lives, None)?;
        let mut own = record.try_borrow_mut()?;
        own.revoked = true;
        Ok(own.edited.then(|| own.base.clone() as Arc<dyn Any + Send + Sync>).and_then(|base| base.downcast().ok()))
    }

    fn name(&self, atom: &Atom<'js>) -> Result<Name> {
        let name = atom.to_js_string()?.to_cstring()?;
        let known = self.base.names().iter().position(|known| known.as_bytes() == name.as_bytes());
        Ok(known.map_or_else(|| Name::Other(String::from_utf8_lossy(name.as_bytes()).into()), Name::Known))
    }

    /// An own property.
    fn read(this: &JsCell<'js, Self>, ctx: &Ctx<'js>, atom: &Atom<'js>) -> Result<Option<Value<'js>>> {
        let mut own = this.try_borrow_mut().map_err(Error::ClassBorrow)?;
        let name = own.name(atom)?;
        if let Some(field) = own.overlay.iter().find(|field| field.name == name) {
            return Ok(Some(field.value.clone()).filter(|value| !value.is_undefined()));
        }
        let Name::Known(index) = name else { return Ok(None) };
        let json = own.base.get(index);
        if json == Json::Null {
            return Ok(None);
        }
        let value = live::to_js(ctx, &json)?;
        own.overlay.extend(value.is_object().then(|| Field { name, value: value.clone() }));
        Ok(Some(value))
    }

    fn write(this: &JsCell<'js, Self>, ctx: &Ctx<'js>, atom: &Atom<'js>, value: Value<'js>) -> Result<bool> {
        let mut own = this.try_borrow_mut().map_err(Error::ClassBorrow)?;
        if own.revoked {
            return Err(Thrown::type_error(REVOKED).throw(ctx));
        }
        let name = own.name(atom)?;
        match own.overlay.iter_mut().find(|field| field.name == name) {
            Some(field) => field.value = value,
            None => own.overlay.push(Field { name, value }),
        }
        Ok(true)
    }

    fn inherited(ctx: &Ctx<'js>) -> Result<Object<'js>> {
        Class::<Self>::prototype(ctx)?.map_or_else(|| Object::new(ctx.clone()), Ok)
    }
}

fn typed<T: Fields>(base: &dyn Fields) -> &T {
    (base as &dyn Any).downcast_ref().expect("a record is settled as the type that it was opened with")
}

impl<'js> JsClass<'js> for Record<'js> {
    const NAME: &'static str = "Record";
    const KIND: ClassKind = ClassKind::Exotic;
    type Mutable = Writable;

    /// That of a plain object.
    fn prototype(ctx: &Ctx<'js>) -> Result<Option<Object<'js>>> {
        Ok(Object::new(ctx.clone())?.get_prototype())
    }

    fn constructor(_: &Ctx<'js>) -> Result<Option<Constructor<'js>>> {
        Ok(None)
    }

    fn exotic_get_property(
        this: &JsCell<'js, Self>,
        ctx: &Ctx<'js>,
        atom: Atom<'js>,
        _: Value<'js>,
    ) -> Result<Value<'js>> {
        Self::read(this, ctx, &atom)?.map_or_else(|| Self::inherited(ctx)?.get(atom), Ok)
    }

    fn exotic_has_property(this: &JsCell<'js, Self>, ctx: &Ctx<'js>, atom: Atom<'js>) -> Result<bool> {
        Ok(Self::read(this, ctx, &atom)?.is_some() || Self::inherited(ctx)?.contains_key(atom)?)
    }

    fn exotic_get_own_property(
        this: &JsCell<'js, Self>,
        ctx: &Ctx<'js>,
        atom: Atom<'js>,
    ) -> Result<Option<PropertyDescriptor<'js>>> {
        Ok(Self::read(this, ctx, &atom)?.map(|value| PropertyDescriptor::new_value(value, true, true, true)))
    }

    fn exotic_get_own_property_names(this: &JsCell<'js, Self>, ctx: &Ctx<'js>) -> Result<Vec<PropertyName<'js>>> {
        let own = this.try_borrow().map_err(Error::ClassBorrow)?;
        let assigned = |name: Name| own.overlay.iter().find(|field| field.name == name);
        let present = |index| {
            assigned(Name::Known(index))
                .map_or_else(|| !own.base.get(index).is_null(), |field| !field.value.is_undefined())
        };
        let known = own.base.names().iter().enumerate().filter(|(index, _)| present(*index)).map(|(_, name)| *name);
        let others = own.overlay.iter().filter_map(|field| match &field.name {
            Name::Other(name) if !field.value.is_undefined() => Some(name.as_str()),
            _ => None,
        });
        let named = |name| Ok(PropertyName { atom: Atom::from_str(ctx.clone(), name)?, is_enumerable: true });
        known.chain(others).map(named).collect()
    }

    fn exotic_set_property(
        this: &JsCell<'js, Self>,
        ctx: &Ctx<'js>,
        atom: Atom<'js>,
        _: Value<'js>,
        value: Value<'js>,
    ) -> Result<bool> {
        Self::write(this, ctx, &atom, value)
    }

    fn exotic_delete_property(this: &JsCell<'js, Self>, ctx: &Ctx<'js>, atom: Atom<'js>) -> Result<bool> {
        Self::write(this, ctx, &atom, Value::new_undefined(ctx.clone()))
    }
}

impl<'js> Trace<'js> for Record<'js> {
    fn trace<'a>(&self, tracer: Tracer<'a, 'js>) {
        self.overlay.iter().for_each(|field| field.value.trace(tracer));
    }
}

// SAFETY: `Changed` is the same type with only the JavaScript lifetime replaced.
unsafe impl<'js> JsLifetime<'js> for Record<'js> {
    type Changed<'to> = Record<'to>;
}
