import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import type { Frame } from '../../../core/session/session';
import type { Files, McpCall, Program } from '../../../engine/ports/executor';
import type { SessionRequest, Terminal } from '../../../engine/ports/sessions';
import { disk } from '../disk';
import type { CallContext, FarTask, Machine, TerminalItem } from '../protocol';
import { memoryKills } from './machine';
import { repositoryCalls } from './repository-calls';
import { WorkerTasks, type WorkerParts } from './tasks';

const READ_BYTES = 256 << 10;
/** So many frames may be on their way to a viewer, or each would cost a round trip. */
const FRAMES_IN_FLIGHT = 16;

interface OfTask {
  readonly task: string;
}
type OnFiles = OfTask & { readonly outside: boolean };

const callMethod = <Name extends string>(of: Record<Name, CallableFunction>, name: Name, args: readonly unknown[]) =>
  Reflect.apply(of[name], of, args) as unknown;

export type WorkerCalls = ReturnType<typeof workerCalls>;

/** All that the engine can ask of a worker. They are the calls of a `Place`, made on this machine's own. */
export function workerCalls(parts: WorkerParts) {
  const { root, local, environment } = parts;
  const { sessions } = local;
  const tasks = new WorkerTasks(parts);
  const filesOf = ({ task, outside }: OnFiles) => tasks.place(task, outside).files;
  const machine: Machine = {
    ...{ platform: local.platform, home: environment.HOME ?? '/', isRoot: local.user.isRoot },
    ...{ root, hookCommand: sessions.hookCommand },
  };

  return {
    ...disk,
    ...repositoryCalls(tasks),
    ...sessionCalls(parts),
    ...portCalls(),

    hello: (_: object) => ({ machine, environment }),
    now: (_: object) => local.now(),
    memoryKills: (_: OfTask) => memoryKills(),
    enter: (task: FarTask) => tasks.enter(task),
    create: (task: FarTask) => (sessions.warm(), tasks.create(task)),
    release: ({ task }: OfTask) => tasks.release(task),
    places: (_: object) => tasks.places(),
    abandon: ({ task, instance }: OfTask & { instance: string }) => tasks.abandon(task, instance),

    async start({ task, request }: OfTask & { request: SessionRequest }, { signal }: CallContext) {
      await Promise.all([tasks.noteSession(task, request.id), tasks.furnish(task, request.access)]);
      await tasks.place(task).push(signal);
      await tasks.place(task).sessions.start(request);
    },
    async exec({ task, outside, program }: OnFiles & { program: Program }, { signal }: CallContext) {
      await tasks.furnish(task, program.access);
      await tasks.place(task, outside).push(signal);
      return tasks.place(task, outside).exec(program, signal);
    },
    async callMcpTool({ task, call }: OfTask & { call: McpCall }, { signal }: CallContext) {
      await tasks.place(task).push(signal);
      return tasks.place(task).callMcpTool(call, signal);
    },

    agentFolder: ({ task, program }: OfTask & { program: string }) => tasks.agentFolder(task, program),
    sandboxNews: ({ task }: OfTask) => tasks.place(task).sandbox?.news(),
    allowHosts: ({ task, hosts }: OfTask & { hosts: readonly string[] }) => tasks.place(task).sandbox?.allow(hosts),

    files: ({ method, args, ...on }: OnFiles & { method: keyof Files; args: readonly unknown[] }): unknown =>
      callMethod(filesOf(on), method, args),
    writeFile: ({ path, data, ...on }: OnFiles & { path: string; data: string }) =>
      filesOf(on).write(path, Buffer.from(data, 'base64')),
    async readFile({ path, start, ...on }: OnFiles & { path: string; start: number }) {
      const chunks = [];
      let bytes = 0;
      for await (const chunk of filesOf(on).readFrom(path, start)) {
        chunks.push(chunk);
        if ((bytes += chunk.length) >= READ_BYTES) break;
      }
      return { data: Buffer.concat(chunks).toString('base64'), more: bytes >= READ_BYTES };
    },
  };
}

function sessionCalls({ local: { sessions } }: WorkerParts) {
  const terminals = new Map<string, Terminal>();
  interface Named {
    readonly id: string;
  }

  return {
    warm: (_: object) => sessions.warm(),
    wasStarted: ({ id }: Named) => sessions.wasStarted(id),
    end: ({ id }: Named) => sessions.end(id),
    type: ({ id, data }: Named & { data: string }) => sessions.type(id, data),
    resize: ({ id, cols, rows }: Named & { cols: number; rows: number }) => sessions.resize(id, cols, rows),
    output: ({ id, maxBytes }: Named & { maxBytes: number }) => sessions.output(id, maxBytes),

    /** It lasts until it is called off. Meanwhile `terminal` takes calls by the name `hold`. */
    async follow({ id, cursor, hold }: Named & { cursor: number; hold: string }, { signal, emit }: CallContext) {
      const tell = (item: TerminalItem) => void emit(item);
      const listener = { entry: (entry: never) => tell({ entry }), screen: (screen: never) => tell({ screen }) };
      terminals.set(hold, await sessions.attach(id, cursor, listener, signal));
      tell({ caughtUp: true });
      if (!signal.aborted) await once(signal, 'abort');
      terminals.delete(hold);
    },

    terminal({ hold, method, args }: { hold: string; method: keyof Terminal; args: readonly unknown[] }): unknown {
      const terminal = terminals.get(hold);
      return terminal && callMethod(terminal, method, args);
    },

    async view({ id }: Named, { signal, emit }: CallContext) {
      const inFlight: Promise<void>[] = [];
      const show = (frame: Frame) => (inFlight.push(emit(frame)) > FRAMES_IN_FLIGHT ? inFlight.shift() : undefined);
      await sessions.view(id, show, signal);
      await Promise.all(inFlight);
    },
  };
}

function portCalls() {
  const sockets = new Map<string, Socket>();
  return {
    /** Emits what the server sends, and returns at its end. */
    async dial({ id, port }: { id: string; port: number }, { signal, emit }: CallContext) {
      const socket = connect({ port, host: 'localhost', autoSelectFamily: true, signal });
      sockets.set(id, socket);
      try {
        for await (const chunk of socket as AsyncIterable<Buffer>) await emit(chunk.toString('base64'));
      } finally {
        sockets.delete(id);
      }
    },

    /** With no data, it ends the sending. */
    transmit: ({ id, data }: { id: string; data?: string }) =>
      new Promise<void>((resolve) => {
        const socket = sockets.get(id);
        if (socket && data !== undefined) socket.write(Buffer.from(data, 'base64'), () => resolve());
        else resolve(void socket?.end());
      }),
  };
}
