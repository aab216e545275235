import * as z from 'zod';
import type { SessionView } from '../../core/session/session';
import { change, query, task } from '../method';

const session = z.string().regex(/^[\w-]{1,100}$/);
const cells = z.int().min(2).max(1000);

export const sessionMethods = {
  /** Opens an agent, one of the repository's `scripts`, or else a shell, in a task's workspace as it is. */
  addSession: change({ task, agent: z.string().optional(), script: z.string().optional() }).returns<SessionView>(),
  endSession: change({ session }).returns(),
  /** Makes the ports of a task on an executor answer on this machine's loopback, for as long as its place and this engine last. */
  forwardPorts: query({ task }).returns<{ port: number; local: number }[]>(),
  /** Keys from a person. */
  type: change({ session, data: z.string().max(1_000_000) }).returns(),
  resize: query({ session, cols: cells, rows: cells }).returns(),
  /** The end of a session's output as plain text, and the asciicast files that hold all of it. */
  output: query({ session, maxBytes: z.int().min(1).max(16_000_000).default(1_000_000) }).returns<{
    text: string;
    truncated: boolean;
    files: readonly string[];
  }>(),
};
