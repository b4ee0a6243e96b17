//! Entries, one field at a time, so that a transform pays only for the fields that it touches.

use std::any::Any;

use plugfold_core::domains::{Agent, Command, Integration, Model, Provider};
use serde::Deserialize;
use serde_json::Value;

/// The fields that plugins see, by their index in [`Self::names`]. `null` stands for one that is absent.
pub(super) trait Fields: Any + Send + Sync {
    fn names(&self) -> &'static [&'static str];
    fn get(&self, field: usize) -> Value;
    fn set(&mut self, field: usize, value: &Value) -> serde_json::Result<()>;
}

macro_rules! fields {
    ($type:ty { $($field:ident $(as $name:literal)?),+ }) => {
        const _: () = {
            #[expect(non_camel_case_types)]
            enum Index { $($field),+ }

            impl Fields for $type {
                fn names(&self) -> &'static [&'static str] {
                    const NAMES: &[&str] = &[$([$($name,)? stringify!($field)][0]),+];
                    NAMES
                }

                fn get(&self, field: usize) -> Value {
                    $(if field == Index::$field as usize {
                        return serde_json::to_value(&self.$field).unwrap_or_default();
                    })+
                    Value::Null
                }

                fn set(&mut self, field: usize, value: &Value) -> serde_json::Result<()> {
                    $(if field == Index::$field as usize {
                        self.$field = Deserialize::deserialize(value)?;
                    })+
                    Ok(())
                }
            }
        };
    };
}

fields!(Agent { id, model, request, system, description, mode, hidden, color, steps, permissions });
fields!(Command { name, template, description, agent, model, subtask });
fields!(Integration { id, name });
fields!(Provider { id, integration_id as "integrationID", name, disabled, api, request });
fields!(Model {
    id, provider_id as "providerID", family, name, api, capabilities, request, variants, time, cost, status, enabled, limit
});
