import encodings = require("../buffer/encodings");

type Source = AsyncIterable<unknown>;

const buffer = async (source: Source) =>
  Buffer.concat(await Array.fromAsync(source, (chunk) => encodings.toBytes(chunk)));
const text = async (source: Source) => new TextDecoder().decode(await buffer(source));

export = {
  buffer,
  text,
  arrayBuffer: async (source: Source) => (await buffer(source)).buffer,
  blob: async (source: Source) => new Blob([await buffer(source)]),
  bytes: async (source: Source) => new Uint8Array((await buffer(source)).buffer),
  json: async (source: Source): Promise<unknown> => JSON.parse(await text(source)),
};
