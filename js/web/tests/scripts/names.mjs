import { same, test } from "./support.mjs";

// What Bun 1.5 exports. One missing name would fail the import of a whole plugin.
const NAMES = {
  crypto: `Certificate Cipheriv Decipheriv DiffieHellman DiffieHellmanGroup ECDH Hash Hmac KeyObject Sign
    Verify X509Certificate argon2 argon2Sync checkPrime checkPrimeSync constants createCipheriv
    createDecipheriv createDiffieHellman createDiffieHellmanGroup createECDH createHash createHmac
    createPrivateKey createPublicKey createSecretKey createSign createVerify default diffieHellman
    generateKey generateKeyPair generateKeyPairSync generateKeySync generatePrime generatePrimeSync
    getCipherInfo getCiphers getCurves getDiffieHellman getFips getHashes getRandomValues hash hkdf
    hkdfSync pbkdf2 pbkdf2Sync privateDecrypt privateEncrypt publicDecrypt publicEncrypt randomBytes
    randomFill randomFillSync randomInt randomUUID randomUUIDv7 scrypt scryptSync secureHeapUsed
    setEngine setFips sign subtle timingSafeEqual verify webcrypto`,
  dgram: `Socket createSocket default`,
  dns: `ADDRCONFIG ADDRGETNETWORKPARAMS ALL BADFAMILY BADFLAGS BADHINTS BADNAME BADQUERY BADRESP BADSTR
    CANCELLED CONNREFUSED DESTRUCTION EOF FILE FORMERR LOADIPHLPAPI NODATA NOMEM NONAME NOTFOUND NOTIMP
    NOTINITIALIZED REFUSED Resolver SERVFAIL TIMEOUT V4MAPPED default getDefaultResultOrder getServers
    lookup lookupService promises resolve resolve4 resolve6 resolveAny resolveCaa resolveCname resolveMx
    resolveNaptr resolveNs resolvePtr resolveSoa resolveSrv resolveTlsa resolveTxt reverse
    setDefaultResultOrder setServers`,
  "dns/promises": `ADDRGETNETWORKPARAMS BADFAMILY BADFLAGS BADHINTS BADNAME BADQUERY BADRESP BADSTR CANCELLED
    CONNREFUSED DESTRUCTION EOF FILE FORMERR LOADIPHLPAPI NODATA NOMEM NONAME NOTFOUND NOTIMP
    NOTINITIALIZED REFUSED Resolver SERVFAIL TIMEOUT default getDefaultResultOrder getServers lookup
    lookupService resolve resolve4 resolve6 resolveAny resolveCaa resolveCname resolveMx resolveNaptr
    resolveNs resolvePtr resolveSoa resolveSrv resolveTlsa resolveTxt reverse setDefaultResultOrder
    setServers`,
  http: `Agent ClientRequest CloseEvent IncomingMessage METHODS MessageEvent OutgoingMessage STATUS_CODES
    Server ServerResponse WebSocket _connectionListener createServer default get globalAgent
    maxHeaderSize request setGlobalProxyFromEnv setMaxIdleHTTPParsers validateHeaderName
    validateHeaderValue`,
  http2: `ClientHttp2Session Http2ServerRequest Http2ServerResponse connect constants createSecureServer
    createServer default getDefaultSettings getPackedSettings getUnpackedSettings performServerHandshake
    sensitiveHeaders`,
  https: `Agent Server createServer default get globalAgent request`,
  net: `BlockList Server Socket SocketAddress Stream _normalizeArgs _setSimultaneousAccepts connect
    createConnection createServer default getDefaultAutoSelectFamily
    getDefaultAutoSelectFamilyAttemptTimeout isIP isIPv4 isIPv6 setDefaultAutoSelectFamily
    setDefaultAutoSelectFamilyAttemptTimeout`,
  querystring: `decode default encode escape parse stringify unescape unescapeBuffer`,
  "stream/web": `ByteLengthQueuingStrategy CompressionStream CountQueuingStrategy DecompressionStream
    ReadableByteStreamController ReadableStream ReadableStreamBYOBReader ReadableStreamBYOBRequest
    ReadableStreamDefaultController ReadableStreamDefaultReader TextDecoderStream TextEncoderStream
    TransformStream TransformStreamDefaultController WritableStream WritableStreamDefaultController
    WritableStreamDefaultWriter default`,
  tls: `CLIENT_RENEG_LIMIT CLIENT_RENEG_WINDOW DEFAULT_CIPHERS DEFAULT_ECDH_CURVE DEFAULT_MAX_VERSION
    DEFAULT_MIN_VERSION SecureContext Server TLSSocket checkServerIdentity connect convertALPNProtocols
    createSecureContext createServer default getCACertificates getCiphers parseCertString
    rootCertificates setDefaultCACertificates`,
  url: `URL URLPattern URLSearchParams Url default domainToASCII domainToUnicode fileURLToPath
    fileURLToPathBuffer format parse pathToFileURL resolve resolveObject urlToHttpOptions`,
  zlib: `BrotliCompress BrotliDecompress Deflate DeflateRaw Gunzip Gzip Inflate InflateRaw Unzip ZipBuffer
    ZipEntry ZipFile ZstdCompress ZstdDecompress brotliCompress brotliCompressSync brotliDecompress
    brotliDecompressSync codes constants crc32 createBrotliCompress createBrotliDecompress createDeflate
    createDeflateRaw createGunzip createGzip createInflate createInflateRaw createUnzip createZipArchive
    createZipArchiveSync createZstdCompress createZstdDecompress default deflate deflateRaw
    deflateRawSync deflateSync getMaxZipContentSize gunzip gunzipSync gzip gzipSync inflate inflateRaw
    inflateRawSync inflateSync setMaxZipContentSize unzip unzipSync zipFiles zstdCompress
    zstdCompressSync zstdDecompress zstdDecompressSync`,
};

for (const [module, names] of Object.entries(NAMES)) {
  await test(module, async () => {
    const exported = await import(`node:${module}`);
    same(
      names.split(/\s+/).filter((name) => !(name in exported)),
      [],
    );
  });
}
