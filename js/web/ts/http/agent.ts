// http.Agent and https.Agent. An agent opens sockets but keeps none: each request has its own.
import EventEmitter = require("node:events");

type Options = Record<string, unknown>;
type Created = (error: Error | null, socket?: object) => void;
type Request = { onSocket(socket?: object, error?: Error | null): void };

class Agent extends EventEmitter {
  static defaultMaxSockets = Infinity;

  declare defaultPort: number;
  declare protocol: string;
  options: Options;
  keepAlive: boolean;
  maxSockets: number;
  maxTotalSockets = Infinity;
  totalSocketCount = 0;
  sockets = {};
  freeSockets = {};
  requests = {};

  constructor(options: Options = {}) {
    super();
    // Assigned, not declared as fields, since subclasses define accessors for these two.
    this.defaultPort = 80;
    this.protocol = "http:";
    this.options = { ...options };
    this.keepAlive = Boolean(options.keepAlive);
    this.maxSockets = Number(options.maxSockets ?? Infinity);
  }

  getName({ host, port, localAddress }: Options = {}): string {
    return `${host ?? "localhost"}:${port ?? ""}:${localAddress ?? ""}`;
  }

  addRequest(request: Request, options: Options): void {
    this.createSocket(request, { ...options, ...this.options, path: options.socketPath }, (error, socket) =>
      request.onSocket(socket, error),
    );
  }

  createSocket(_request: Request, options: Options, created: Created): void {
    let reported = false;
    const once: Created = (error, socket) => {
      if (!reported) created(error, socket);
      reported = true;
    };
    const socket = this.createConnection(options, once);
    if (socket) once(null, socket);
  }

  createConnection(options: Options, _created?: Created): object | undefined {
    return require("node:net").connect(options);
  }

  destroy(): void {}
}

class SecureAgent extends Agent {
  constructor(options?: Options) {
    super(options);
    this.defaultPort = 443;
    this.protocol = "https:";
  }

  override createConnection(options: Options): object {
    return require("node:tls").connect(options);
  }
}

export = { Agent, SecureAgent };
