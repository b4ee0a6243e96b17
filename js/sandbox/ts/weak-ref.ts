// `WeakRef`. The standard keeps a target alive until the promise jobs run out. QuickJS frees it at once.

import host = require("./host");

const { WeakRef: Original } = host.native<{ WeakRef: WeakRefConstructor }>("weak");
const kept = new Set<WeakKey>();

function keep(target: WeakKey): void {
  // A tick queued from a job runs after every job.
  if (kept.size === 0) queueMicrotask(() => host.nextTick(() => kept.clear()));
  kept.add(target);
}

export = class WeakRef<T extends WeakKey> extends Original<T> {
  constructor(target: T) {
    super(target);
    keep(target);
  }

  override deref(): T | undefined {
    const target = super.deref();
    if (target !== undefined) keep(target);
    return target;
  }
};
