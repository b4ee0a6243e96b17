//! QuickJS sandboxes that run TypeScript, ES modules and CommonJS, for plugfold.
