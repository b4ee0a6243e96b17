//! The Rust state that lives inside a sandbox's lock, and what native code may ask of it.

use std::{
    any::{Any, TypeId},
    cell::{Cell, RefCell},
    collections::VecDeque,
    rc::Rc,
    sync::Arc,
};

use foldhash::HashMap;
use plugfold_core::Problem;
use rquickjs::{Ctx, Error, Exception, Function, JsLifetime, Promise, Value, qjs};
use tokio::sync::oneshot;

use crate::{
    Host, WeakSandbox, World,
    control::{Control, End},
    errors, ffi,
    handle::Slots,
    intrinsics::Originals,
    modules::Registry,
    pending::Pending,
    stack::Stack,
    timers::Timers,
};

pub(crate) struct Realm<'js> {
    pub(crate) host: Host,
    pub(crate) control: Arc<Control>,
    pub(crate) sandbox: WeakSandbox,
    pub(crate) originals: Originals<'js>,
    pub(crate) modules: Registry<'js>,
    pub(crate) slots: RefCell<Slots<'js>>,
    pub(crate) timers: RefCell<Timers<'js>>,
    /// Promises that native code will settle, by address.
    pub(crate) pending: RefCell<HashMap<usize, Pending<'js>>>,
    /// The table and name of the op that was called last.
    pub(crate) op: Cell<(&'static str, &'static str)>,
    /// Callbacks of `process.nextTick`.
    pub(crate) ticks: RefCell<VecDeque<Function<'js>>>,
    /// Promises that Rust is waiting for. A waiter is sent the timeout that cut its work short, if any.
    pub(crate) awaited: RefCell<Vec<(Promise<'js>, oneshot::Sender<Option<Problem>>)>>,
    /// Promises rejected in this turn that have no handler yet, by address, each with its rank.
    pub(crate) rejected: RefCell<HashMap<usize, (u64, Promise<'js>)>>,
    pub(crate) rejections: Cell<u64>,
    pub(crate) on_uncaught: RefCell<Option<Function<'js>>>,
    pub(crate) on_exit: RefCell<Option<Function<'js>>>,
    /// Told of each promise that is made, and of each that is fulfilled.
    pub(crate) promise_hooks: RefCell<Option<[Function<'js>; 2]>>,
    pub(crate) stack: Rc<Stack>,
    states: RefCell<HashMap<TypeId, Box<dyn Any>>>,
}

struct Stored<'js>(Rc<Realm<'js>>);

// SAFETY: `Changed` is the same type with only the JavaScript lifetime replaced.
unsafe impl<'js> JsLifetime<'js> for Stored<'js> {
    type Changed<'to> = Stored<'to>;
}

impl<'js> Realm<'js> {
    pub(crate) fn install(
        ctx: &Ctx<'js>,
        host: &Host,
        control: Arc<Control>,
        sandbox: WeakSandbox,
        stack: Rc<Stack>,
    ) -> Result<(), Error> {
        let realm = Self {
            host: host.clone(),
            control,
            sandbox,
            originals: Originals::take(ctx)?,
            modules: Registry::default(),
            slots: RefCell::default(),
            timers: RefCell::default(),
            pending: RefCell::default(),
            op: Cell::default(),
            ticks: RefCell::default(),
            awaited: RefCell::default(),
            rejected: RefCell::default(),
            rejections: Cell::default(),
            on_uncaught: RefCell::default(),
            on_exit: RefCell::default(),
            promise_hooks: RefCell::default(),
            stack,
            states: RefCell::default(),
        };
        ctx.store_userdata(Stored(Rc::new(realm))).map(drop).map_err(|_| Error::Unknown)
    }

    /// Puts the stack limit back, or takes the stack away from code that must stop.
    pub(crate) fn limit_stack(&self, ctx: &Ctx<'js>) {
        if self.control.stopping() { self.stack.deny() } else { self.stack.restore(ctx) }
    }

    pub(crate) fn forget_rejection(&self, promise: &Value<'js>) {
        self.rejected.borrow_mut().remove(&ffi::address(promise));
    }
}

pub(crate) fn realm<'js>(ctx: &Ctx<'js>) -> Rc<Realm<'js>> {
    ctx.userdata::<Stored<'js>>().expect("the context belongs to a sandbox").0.clone()
}

/// This sandbox's one `T`, made on first use and dropped with the sandbox: the place for sockets,
/// child processes and anything else that must end with a plugin.
pub fn state<T: Default + Send + 'static>(ctx: &Ctx<'_>) -> Arc<T> {
    let realm = realm(ctx);
    let mut states = realm.states.borrow_mut();
    let state = states.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(Arc::<T>::default()));
    state.downcast_ref::<Arc<T>>().expect("states are keyed by their type").clone()
}

/// The sandbox's surroundings.
pub fn world(ctx: &Ctx<'_>) -> Arc<World> {
    realm(ctx).control.world.clone()
}

/// Records that the running code has seen the outside world, for a native function that is no op.
pub fn note(ctx: &Ctx<'_>) {
    realm(ctx).control.heap.note();
}

/// Whether the running code is overdue or its sandbox is closing. Native code that can take long
/// asks now and then, and returns any error once it is.
pub fn interrupted(ctx: &Ctx<'_>) -> bool {
    let realm = realm(ctx);
    let stop = realm.control.poll();
    realm.limit_stack(ctx);
    stop
}

/// Ends the sandbox as `process.exit` would end a process. Return the error; no `catch` sees it.
pub fn exit(ctx: &Ctx<'_>, code: i32) -> Error {
    let problem = Problem::error("exit", format!("called process.exit({code})"))
        .at(errors::location_here(ctx))
        .help("a plugin shares its process with others: throw an error or return instead");
    let _ = realm(ctx).control.end.set(End::Exited(code, problem));
    let error = match Exception::from_message(ctx.clone(), "process.exit") {
        Ok(error) => error.into_value(),
        Err(error) => return error,
    };
    // SAFETY: the value is a live error of this context.
    unsafe { qjs::JS_SetUncatchableError(ffi::raw(ctx), error.as_raw()) };
    realm(ctx).stack.deny();
    ctx.throw(error)
}
