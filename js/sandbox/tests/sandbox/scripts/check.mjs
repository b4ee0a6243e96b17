// These scripts also pass under Node and Bun.

export function same(actual, expected) {
  const [got, wanted] = [actual, expected].map((value) => JSON.stringify(value));
  if (got !== wanted) throw new Error(`expected ${wanted}, got ${got}`);
}

export const sleep = (delay) => new Promise((done) => setTimeout(done, delay));
